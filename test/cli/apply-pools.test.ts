import assert from "node:assert/strict";
import fc from "fast-check";
import { describe, it } from "mocha";
import { changesOfPools, readPools, withMembers } from "../../cli/apply-pools.js";
import type { FoundCluster } from "../../plugin/adopt/location.js";
import type { Properties } from "../../plugin/context.js";

const BLUEPRINT = "cluster.yaml";

/** A cluster with the master m, and these workers by pool. */
function clusterOf(workers: Record<string, string[]>, replaced: string[] = []): FoundCluster {
  const members = Object.entries({ masters: ["m"], ...workers }).flatMap(([pool, addresses]) =>
    addresses.map((address) => ({
      address,
      name: `node-${address}`,
      pool,
      role: pool === "masters" ? "master" : "worker",
      joined: true,
      listed: true,
    })),
  );
  return {
    members,
    replaced: replaced.map((address) => ({ address, name: `node-${address}`, pool: "workers" })),
  } as FoundCluster;
}

/** By pool, "+a" for a spare that joins, ">a" for a machine that moves in and "-a" for one that leaves. */
function changes(inputs: Properties, cluster: FoundCluster, down: string[] = []): Record<string, string> {
  const pools = changesOfPools(
    readPools({ master_hosts: ["m"], ...inputs }, BLUEPRINT),
    cluster,
    new Set(down),
    "prod",
  );
  const summaries = pools.map(({ name, joining, moving, leaving }) => {
    const words = [
      ...joining.map((a) => `+${a}`),
      ...moving.map((a) => `>${a}`),
      ...leaving.map(({ address }) => `-${address}`),
    ];
    return [name, words.join(" ")] as const;
  });
  return Object.fromEntries(summaries.filter(([, words]) => words));
}

describe("what apply does to pools", () => {
  it("uses all hosts without a count, and leaves the rest as spares with one", () => {
    const cluster = clusterOf({ workers: ["a"] });
    assert.deepEqual(changes({ worker_hosts: "a, b, c" }, cluster), { workers: "+b +c" });
    assert.deepEqual(changes({ worker_hosts: ["b", "c", "a"], worker_count: "2" }, cluster), { workers: "+b" });
  });

  it("removes a dropped host, a dropped pool, and all workers when their line is deleted", () => {
    const cluster = clusterOf({ workers: ["a", "b"], db: ["c"] });
    assert.deepEqual(changes({ worker_hosts: ["root@b", "d"] }, cluster), { workers: "+d -a", db: "-c" });
    assert.deepEqual(changes({ worker_pools: { db: { hosts: ["c"] } } }, cluster), { workers: "-a -b" });
  });

  it("lowers a count by the machines that are down, and then by the last in the list", () => {
    const [inputs, cluster] = [
      { worker_hosts: ["c", "a", "b"], worker_count: 2 },
      clusterOf({ workers: ["a", "b", "c"] }),
    ];
    assert.deepEqual(changes(inputs, cluster), { workers: "-b" });
    assert.deepEqual(changes(inputs, cluster, ["c"]), { workers: "-c" });
  });

  it("moves a host to another pool", () => {
    const inputs = { worker_hosts: ["a"], worker_pools: { db: { hosts: ["b", "c"] } } };
    assert.deepEqual(changes(inputs, clusterOf({ workers: ["a", "b"] })), { workers: "-b", db: "+c >b" });
  });

  it("keeps the spare that a heal has put in", () => {
    const healed = clusterOf({ workers: ["b", "c"] }, ["a"]);
    assert.deepEqual(changes({ worker_hosts: ["a", "b", "c"], worker_count: 2 }, healed), {});
  });

  it("names a machine that was set aside, its successor and the cure, and never passes over it", () => {
    const healed = clusterOf({ workers: ["b", "c"] }, ["a"]);
    const message = /a \(node-a\) was set aside[^]*c \(node-c\) is in the pool[^]*reclaim -d prod -p machines=a/;
    assert.throws(() => changes({ worker_hosts: ["a", "b"] }, healed), { code: "no-spare", message });
    assert.throws(() => changes({ worker_hosts: ["a", "b", "c"] }, healed), { code: "no-spare" });
  });

  it("refuses a count above the list, a host in two pools, and inputs with none of the masters", () => {
    const cluster = clusterOf({ workers: ["a"] });
    assert.throws(() => changes({ worker_hosts: ["a"], worker_count: 2 }, cluster), { code: "no-spare" });
    assert.throws(
      () => changes({ worker_hosts: ["a", "m"] }, cluster),
      /m is listed in both master_hosts and worker_hosts/,
    );
    assert.throws(() => changes({ master_hosts: ["n"] }, cluster), { code: "masters-dropped" });
  });

  it("always ends with each pool at its count, made of its own hosts, and takes out no more than it must", () => {
    const hosts = [..."abcdef"];
    const placing = fc.array(fc.constantFrom("workers", "db", "none"), { minLength: 6, maxLength: 6 });
    const property = fc.property(placing, placing, fc.nat(2), fc.subarray(hosts), (now, wanted, spares, down) => {
      const of = (places: string[], pool: string): string[] => hosts.filter((_, index) => places[index] === pool);
      const worker_count = Math.max(0, of(wanted, "workers").length - spares);
      const inputs = {
        master_hosts: "m",
        worker_hosts: of(wanted, "workers"),
        worker_count,
        worker_pools: { db: { hosts: of(wanted, "db") } },
      };
      const pools = readPools(inputs, BLUEPRINT);
      const found = changesOfPools(
        pools,
        clusterOf({ workers: of(now, "workers"), db: of(now, "db") }),
        new Set(down),
        "prod",
      );
      for (const [index, { members, leaving, joining, moving }] of found.entries()) {
        const { count, entries } = pools[index]!;
        const staying = members.filter((member) => !leaving.includes(member)).map(({ address }) => address);
        const after = new Set([...staying, ...joining, ...moving]);
        assert.equal(after.size, count);
        assert.ok([...after].every((address) => entries.has(address)));
        assert.equal(staying.length, Math.min(count, members.filter(({ address }) => entries.has(address)).length));
      }
    });
    fc.assert(property, { seed: 18, numRuns: 200 });
  });
});

describe("the inputs for a cluster that is not yet what its file says", () => {
  it("list each member in the pool that it is in, with the entry that it had", () => {
    const { members } = clusterOf({ workers: ["a", "b"], db: ["c", "d"] });
    const earlier = {
      master_hosts: "m",
      worker_hosts: ["ada@a", "b"],
      worker_pools: { db: { hosts: [{ address: "c", user: "cy" }], taints: ["x:NoSchedule"] } },
    };
    const inputs = { master_hosts: "m", worker_hosts: "e", worker_pools: { web: { hosts: ["b"] } } };
    assert.deepEqual(
      withMembers(inputs, BLUEPRINT, members, earlier, (name) => members.filter(({ pool }) => pool === name).length),
      {
        master_hosts: ["m"],
        master_count: 1,
        worker_hosts: ["e", "ada@a", "b"],
        worker_count: 2,
        worker_pools: {
          web: { hosts: [], count: 0 },
          db: { hosts: [{ address: "c", user: "cy" }, "d"], count: 2, taints: ["x:NoSchedule"] },
        },
      },
    );
  });
});
