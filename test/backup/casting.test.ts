import assert from "node:assert/strict";
import { castMachines, type Scene } from "../../plugin/backup/casting.js";
import type { Sighting } from "../../plugin/backup/sighting.js";
import type { Member, Role } from "../../plugin/cluster/record.js";
import type { Pool } from "../../plugin/cluster/pools.js";

const blank: Sighting = { membership: "outside", joinedAt: 0, version: "", hasData: false, hasQuorum: false };
const node = (role: Role, more: Partial<Sighting> = {}): Sighting => ({
  ...blank,
  marker: { format: 1, cluster: "ours", deployment: "prod", role, pool: `${role}s`, network: "routed" },
  membership: "member",
  joinedAt: 50,
  version: "1.33.4",
  ...more,
});

interface Given {
  /** Names that start with m are listed as masters, the others as workers. Null is a machine that is gone. */
  machines: Record<string, Sighting | null>;
  counts: [masters: number, workers: number];
  assigned?: Record<string, string>;
  replaced?: string[];
  from?: Scene["from"];
}

function cast({ machines, counts, assigned = {}, replaced = [], from = { takenAt: 100 } }: Given): string {
  const pools = (["master", "worker"] as const).map((role, index) => ({
    name: `${role}s`,
    role,
    machines: Object.keys(machines).flatMap((address) => (address[0] === role[0] ? [{ address }] : [])),
    hosts: Array.from({ length: counts[index]! }, (_, n) => ({ id: `${role}${n}` })),
  })) as Pool[];
  const member = (address: string): Member => ({ address }) as Member;
  const record = {
    id: "ours",
    version: "1.33.4",
    machines: Object.fromEntries(Object.entries(assigned).map(([id, address]) => [id, member(address)])),
    replaced: replaced.map(member),
  };
  const sightings = new Map(Object.entries(machines).flatMap(([name, seen]) => (seen ? [[name, seen] as const] : [])));
  const { casts, seed } = castMachines({ pools, record, sightings, from });
  return casts.map((each) => `${each.address} ${each.part}${each === seed ? " seed" : ""}`).join(", ");
}

describe("the parts that machines play in a restore", () => {
  it("passes over a dead master, and takes running workers before spares", () => {
    const machines = { m1: null, m2: blank, w1: blank, w2: node("worker") };
    assert.equal(cast({ machines, counts: [1, 1] }), "m2 new seed, w2 keep");
  });

  it("seeds the survivor, fills one place with the spare, and leaves the other vacant", () => {
    const machines = { m1: null, m2: null, m3: node("master"), m4: blank };
    const assigned = { master0: "m1", master1: "m2", master2: "m3" };
    const parts = cast({ machines, counts: [3, 0], assigned, from: { survivor: "m3" } });
    assert.equal(parts, "m4 new, m2 vacant, m3 keep seed");
  });

  it("resets every master for a backup, and the workers that it cannot know or serve", () => {
    const machines = {
      m1: node("master"),
      m2: node("master"),
      w1: node("worker", { joinedAt: 101 }),
      w2: node("worker", { version: "1.33.10" }),
      w3: node("worker", { membership: "half-joined" }),
      w4: node("master"),
    };
    const parts = "m1 reset seed, m2 reset, w1 reset, w2 reset, w3 reset, w4 reset";
    assert.equal(cast({ machines, counts: [2, 4] }), parts);
  });

  it("never resets a node of another cluster, which is left to preflight to refuse", () => {
    const foreign = node("master", { marker: { ...node("master").marker!, cluster: "theirs" } });
    assert.equal(cast({ machines: { m1: foreign }, counts: [1, 0] }), "m1 new seed");
  });

  it("does not take back a replaced master that still holds its data", () => {
    assert.equal(
      cast({ machines: { m1: node("master"), m2: blank }, counts: [1, 0], replaced: ["m1"] }),
      "m2 new seed",
    );
  });

  it("refuses to leave a running node out, or to go without a master", () => {
    const both = { m1: node("master"), m2: node("master") };
    assert.throws(() => cast({ machines: both, counts: [1, 0] }), { code: "nodes-left-out", message: /count to 2/ });
    assert.throws(() => cast({ machines: { m1: null }, counts: [1, 0] }), { code: "no-spare" });
    assert.throws(() => cast({ machines: { m1: null }, counts: [1, 0], assigned: { master0: "m1" } }), /No machine of/);
  });
});
