/** The machines answer by the name of the step, from a description of what each of them holds. */
import assert from "node:assert/strict";
import { mock } from "node:test";
import { rootCertificates } from "node:tls";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { afterEach, beforeEach, describe, it } from "mocha";
import { discover } from "../../plugin/adopt/discover.js";
import { resumeFirstInstall } from "../../plugin/adopt/first-install.js";
import type { FoundCluster } from "../../plugin/adopt/location.js";
import { parseSavedState, stateObject } from "../../plugin/adopt/saved-state.js";
import { Cluster } from "../../plugin/cluster/cluster.js";
import { type ClusterRecord, emptyRecord, frozenOf, type Member } from "../../plugin/cluster/record.js";
import { KubewrightError } from "../../plugin/errors.js";
import { caHash } from "../../plugin/kubeadm/pki.js";
import { inventoryObject } from "../../plugin/kubernetes/applied/inventory.js";
import { type Lease, takenLease } from "../../plugin/kubernetes/lease.js";
import type { KubeObject } from "../../plugin/kubernetes/objects.js";
import { planClaims } from "../../plugin/lifecycle/assign.js";
import type { Host } from "../../plugin/ssh/host.js";
import { locate } from "../../scripts/adopt/locate.js";
import { Deployment } from "../plugin/deployment.js";

const NOW = 1_900_000_000_000;
const CA = rootCertificates[0]!;
const at = (n: number): string => `192.0.2.${n}`;

interface Machine {
  marker?: { cluster?: string; deployment?: string; pool: string };
  membership?: "member" | "half-joined";
  initialising?: boolean;
  dead?: boolean;
  cordoned?: boolean;
}

const member = (pool: string, more: Partial<Machine> = {}): Machine => ({
  marker: { pool },
  membership: "member",
  ...more,
});
const recorded = (n: number, pool: string, more: Partial<Member> = {}): Member =>
  ({
    ...{ address: at(n), nodeAddress: at(n), name: `n${n}`, machineId: `id${n}`, joined: true },
    ...{ pool, role: pool === "masters" ? "master" : "worker", ...more },
  }) as Member;

describe("finding a deployment's own cluster", () => {
  let machines: Record<number, Machine>;
  let lease: Lease | undefined;
  let leaseFile: Lease | undefined;
  let objects: KubeObject[];
  let asked: Set<string>;
  let warnings: string[];

  function leaseOf(execution: string, { workflow = "scale", secondsAgo = 600 } = {}): Lease {
    const holder = { execution, identity: `${workflow} by ada@laptop`, changes: true };
    return takenLease(undefined, holder, NOW - secondsAgo * 1000);
  }

  function recordOf(members: Member[], more: Partial<ClusterRecord> = {}): ClusterRecord {
    const lock = { revisions: [], seen: lease?.metadata.annotations?.["kubewright.io/revision"] };
    const byHost = Object.fromEntries(members.map((each) => [`host_${each.name}`, each]));
    return { ...emptyRecord(), id: "c1", initialised: true, caHashes: [caHash(CA)], lock, machines: byHost, ...more };
  }

  function nodes(): object[] {
    return Object.entries(machines)
      .filter(([, { membership }]) => membership === "member")
      .map(([n, { marker, dead, cordoned }]) => ({
        metadata: {
          name: `n${n}`,
          labels: marker && { "kubewright.io/pool": marker.pool },
          annotations: cordoned && { "kubewright.io/cordoned": "true" },
        },
        spec: {},
        status: {
          addresses: [{ type: "InternalIP", address: at(Number(n)) }],
          conditions: [{ type: "Ready", status: dead ? "Unknown" : "True" }],
          nodeInfo: { kubeletVersion: n === "1" ? "v1.34.3" : "v1.33.4" },
        },
      }));
  }

  function answer(n: number, step: string): string {
    const { marker, membership, initialising } = machines[n] ?? {};
    const role = marker?.pool === "masters" || (!marker && n === 1) ? "master" : "worker";
    const written = { format: 1, cluster: "c1", deployment: "prod", role, network: "routed", ...marker };
    const markerLine = marker ? `marker ${JSON.stringify(written)}\n` : "";
    const configuration = {
      ...{ apiVersion: "kubeadm.k8s.io/v1beta4", kind: "ClusterConfiguration", clusterName: "shop" },
      kubernetesVersion: "v1.34.3",
      networking: { podSubnet: "172.28.0.0/16", serviceSubnet: "10.96.0.0/12", dnsDomain: "cluster.local" },
    };
    const data = { ClusterConfiguration: JSON.stringify(configuration) };
    const items = [{ kind: "ConfigMap", metadata: { name: "kubeadm-config" }, data }, ...objects];
    const output = {
      "read its marker": markerLine,
      "read facts": `hostname n${n}\nmachine_id id${n}\naddress 2: eth0 inet ${at(n)}/24\n${markerLine}`,
      "look at its place in the cluster": [
        `${membership ?? "outside"}\nprepared yes`,
        membership && `file ca.crt ${btoa(CA)}`,
        membership && role === "master" && `advertise-address ${at(n)}\nsecure-port 6443`,
        initialising && "initialising yes",
      ]
        .filter(Boolean)
        .join("\n"),
      "read the cluster's lock": [NOW / 1000, JSON.stringify(leaseFile), JSON.stringify(lease)].join("\n"),
      "list the nodes": JSON.stringify({ items: nodes() }),
      "read kubeadm's configuration": JSON.stringify({ items }),
      "read what has been applied": JSON.stringify({ items }),
    }[step];
    return output ?? assert.fail(`The step "${step}" may change something.`);
  }

  function hostAt(address: string): Host {
    const n = Number(address.split(".").at(-1));
    async function probe({ strict = false } = {}): Promise<string | undefined> {
      asked.add(address);
      if (machines[n]?.dead && strict) throw new KubewrightError({ code: "ssh-unreachable", message: "No route." });
      return machines[n]?.dead ? "No route." : undefined;
    }
    const run = async (step: string) => (await probe({ strict: true }), answer(n, step));
    const attempt = async (step: string) => ({ code: 0, stdout: await run(step), stderr: "" });
    return { address, probe, run, attempt } as unknown as Host;
  }

  /** A state with that record, whose inputs list these machines. */
  function stateWith(masters: number[], workers: number[], record = emptyRecord(), inputs = {}): Cluster {
    const deployment = new Deployment({ master: 1, worker: 1 }, { cluster_name: "shop", ...inputs });
    Object.assign(deployment.record, record, { machines: deployment.record.machines });
    const { cluster } = deployment.node("m1");
    cluster.record.machines = deployment.record.machines = record.machines;
    const quiet = (): void => undefined;
    const logger = { debug: quiet, info: quiet, warn: (message: string) => warnings.push(message) };
    Object.assign(cluster.ctx, {
      ...{ deploymentId: "prod", workflow: "inspect", parameters: {}, logger },
      secrets: { get: async () => (record.initialised ? "a secret" : undefined) },
    });
    cluster.host = hostAt;
    for (const [index, listed] of [masters, workers].entries())
      cluster.pools[index]!.machines = listed.map((n) => ({ address: at(n), ssh: {} }));
    return cluster;
  }

  const found = async (cluster: Cluster) => (await locate(cluster)) as FoundCluster;
  const membersOf = async (cluster: Cluster) =>
    (await found(cluster)).members.map(({ address, pool, listed }) => `${address} ${pool}${listed ? "" : " unlisted"}`);

  beforeEach(() => {
    machines = { 1: member("masters"), 2: member("workers") };
    [lease, leaseFile, objects, asked, warnings] = [leaseOf("e1"), undefined, [], new Set(), []];
    mock.method(Cluster.prototype, "host", hostAt);
  });
  afterEach(() => mock.restoreAll());

  describe("from an empty state", () => {
    it("gives the members, their versions and the fixed settings, whatever the inputs say", async () => {
      const { state, installed, version, frozen, members } = await found(stateWith([1], [3, 2]));
      assert.deepEqual([state, installed, version], ["outdated", true, "1.34.3"]);
      assert.deepEqual([frozen.network, frozen.pod_cidr], ["routed", "172.28.0.0/16"]);
      assert.deepEqual(
        members.map((each) => `${each.name} ${each.version}`),
        ["n1 1.34.3", "n2 1.33.4"],
      );
    });

    it("finds it while another listed master is dead", async () => {
      machines[3] = member("masters", { dead: true });
      assert.deepEqual(await membersOf(stateWith([3, 1], [2])), [
        `${at(3)} masters`,
        `${at(1)} masters`,
        `${at(2)} workers`,
      ]);
    });

    it("names who holds the lock", async () => {
      lease = leaseOf("e2", { workflow: "upgrade", secondsAgo: 5 });
      await assert.rejects(locate(stateWith([1], [2])), { code: "cluster-locked", message: /upgrade by ada@laptop/ });
    });

    it("refuses the cluster of another deployment, of another name, or of plain kubeadm", async () => {
      const refused = (message: RegExp, inputs = {}) =>
        assert.rejects(locate(stateWith([1], [], undefined, inputs)), { code: "foreign-cluster", message });
      await refused(/set cluster_name: shop/, { cluster_name: "staging" });
      machines[1]!.marker!.deployment = "other";
      await refused(/add -d other/);
      machines[1] = { membership: "half-joined" };
      await refused(/kubewright adopt/);
    });

    it("refuses a listed node that someone has joined by hand", async () => {
      machines[3] = { membership: "member" };
      await assert.rejects(locate(stateWith([1], [2, 3])), { code: "foreign-cluster", message: /join them: .*2\.3/ });
    });

    it("refuses a dropped host that it cannot log in to, and says what to do", async () => {
      machines[2]!.dead = true;
      await assert.rejects(locate(stateWith([1], [])), { code: "unlisted-node", message: /kubectl delete node n2/ });
      assert.equal((await discover(stateWith([1], []))).members.length, 1);
      assert.deepEqual(await membersOf(stateWith([1], [2])), [`${at(1)} masters`, `${at(2)} workers`]);
    });

    it("only warns of an unlisted Node that kubewright did not join", async () => {
      machines[2] = { membership: "member", dead: true };
      assert.deepEqual(await membersOf(stateWith([1], [])), [`${at(1)} masters`]);
      assert.match(warnings.join(), /The Node n2 .* leaves it alone/);
    });

    it("lets the saved record fix no setting but those that are recorded", async () => {
      const { requested } = stateWith([1], [2]);
      const frozen = { ...frozenOf(requested), extra_files: [{ path: "/x", secret: "other" }], ssh: { user: "eve" } };
      objects = [stateObject(recordOf([recorded(1, "masters"), recorded(2, "workers")], { frozen }))];
      assert.deepEqual((await discover(stateWith([1], [2]))).draft.record.frozen, frozenOf(requested));
    });

    it("finds dropped and moved members by their markers, and leaves another deployment's workers out", async () => {
      machines[3] = member("db");
      machines[4] = { membership: "member", marker: { pool: "workers", cluster: "c2", deployment: "extra" } };
      machines[5] = member("edge");
      assert.deepEqual(await membersOf(stateWith([1], [5])), [
        `${at(1)} masters`,
        `${at(5)} edge unlisted`,
        `${at(2)} workers unlisted`,
        `${at(3)} db unlisted`,
      ]);
    });

    it("takes dropped members and the inputs from the saved state, and logs in to no unlisted machine", async () => {
      const dropped = recorded(2, "workers", { address: "worker.example.org:2222" });
      machines[4] = member("workers");
      objects = [stateObject(recordOf([recorded(1, "masters"), dropped]), '{"a":1}')];
      assert.deepEqual(await membersOf(stateWith([1], [])), [
        `${at(1)} masters`,
        `${dropped.address} workers unlisted`,
      ]);
      assert.equal((await found(stateWith([1], []))).inputs, '{"a":1}');
      assert.deepEqual([...asked], [at(1)]);
    });

    it("restores the saved record, but not a member's maintenance once another workflow has run", async () => {
      const members = [recorded(1, "masters"), recorded(2, "workers", { maintenance: "maintain" })];
      objects = [stateObject(recordOf(members, { initOn: at(1), issued: ["ada"] }))];
      const restored = async () => {
        const { record } = (await discover(stateWith([1], [2]))).draft;
        return [record.initOn, record.issued, record.machines[at(2)]?.maintenance];
      };
      assert.deepEqual(await restored(), [at(1), undefined, "maintain"]);
      lease = leaseOf("e2");
      assert.deepEqual(await restored(), [at(1), undefined, undefined]);
    });

    it("reads what was applied from the inventories, unless another deployment may have made them", async () => {
      const daemonSet = { group: "apps", kind: "DaemonSet", namespace: "traefik-workers", name: "traefik-workers" };
      objects = [inventoryObject("network", []), inventoryObject("ingress-web", [daemonSet])];
      const applied = async () => {
        const { appliedSets, ingressPools, ingressPorts } = (await discover(stateWith([1], [2]))).draft.record;
        return [appliedSets, ingressPools, ingressPorts];
      };
      assert.deepEqual(await applied(), [
        ["network", "ingress-web"],
        { "ingress-web": "workers" },
        { workers: ["80/tcp", "443/tcp"] },
      ]);
      machines[4] = member("workers");
      assert.deepEqual(await applied(), [undefined, undefined, {}]);
    });

    it("knows that a first install was killed before it had scaled cluster DNS up", async () => {
      objects = [{ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "coredns" }, spec: { replicas: 1 } }];
      assert.equal((await found(stateWith([1], [2]))).installed, true);
      lease = leaseOf("e2", { workflow: "install" });
      assert.equal((await found(stateWith([1], [2]))).installed, false);
    });

    it("knows the node at which an upgrade was killed", async () => {
      machines[2]!.cordoned = true;
      lease = leaseOf("e2", { workflow: "upgrade" });
      const { members } = await found(stateWith([1], [2]));
      assert.deepEqual(
        members.map(({ unfinished }) => unfinished),
        [undefined, "upgrade"],
      );
    });
  });

  describe("where no master runs a control plane", () => {
    beforeEach(() => void ([machines, lease] = [{}, undefined]));

    it("finds none on blank machines, even if a worker is dead", async () => {
      machines[2] = { dead: true };
      assert.deepEqual(await locate(stateWith([1], [2])), { state: "absent" });
    });

    const doubtful: Record<string, Record<number, Machine>> = {
      "a listed master does not answer": { 3: { dead: true } },
      "a worker is still in a cluster": { 2: member("workers") },
    };
    for (const [what, given] of Object.entries(doubtful)) {
      it(`lets no install begin or go on if ${what}`, async () => {
        machines = { 1: { marker: { pool: "masters" } }, ...given };
        await assert.rejects(locate(stateWith([1, 3], [2])), { code: "masters-unreachable" });
        assert.equal(await resumeFirstInstall(stateWith([1, 3], [2])), false);
      });
    }

    it("goes on with an install whose kubeadm init failed, on the same master", async () => {
      machines = { 3: member("masters", { membership: "half-joined", initialising: true }) };
      const cluster = stateWith([1, 3], [2]);
      assert.deepEqual(await locate(cluster), { state: "absent" });
      assert.equal(await resumeFirstInstall(cluster), true);
      assert.deepEqual([cluster.record.id, cluster.record.initOn], ["c1", at(3)]);
    });

    it("does not go on with a damaged master, or with another deployment's install", async () => {
      for (const master of [
        member("masters", { membership: "half-joined" }),
        { marker: { pool: "masters", deployment: "other" } },
      ]) {
        machines = { 1: master };
        assert.equal(await resumeFirstInstall(stateWith([1], [])), false);
      }
    });

    it("names an operator whose first install is running", async () => {
      leaseFile = leaseOf("e1", { workflow: "install", secondsAgo: 3 });
      await assert.rejects(locate(stateWith([1], [2])), { code: "cluster-locked", message: /install by ada@laptop/ });
    });
  });

  describe("from a state that knows the cluster", () => {
    const known = () => recordOf([recorded(1, "masters"), recorded(2, "workers")], { networkApplied: true });

    it("is current until another operator makes a change, and then shows that change", async () => {
      const record = known();
      assert.equal((await found(stateWith([1], [2, 3], record))).state, "current");
      assert.deepEqual(await membersOf(stateWith([1], [3], record)), [`${at(1)} masters`, `${at(2)} workers unlisted`]);
      [lease, machines[3]] = [leaseOf("e2"), member("workers")];
      const { state, members } = await found(stateWith([1], [2, 3], record));
      assert.deepEqual([state, members.length], ["outdated", 3]);
    });

    it("keeps a member that is now listed under another address, as an empty state does", async () => {
      const members = [recorded(1, "masters"), recorded(2, "workers", { address: "n2.example.org" })];
      const record = recordOf(members, { networkApplied: true });
      assert.deepEqual(await membersOf(stateWith([1], [3, 2], record)), [`${at(1)} masters`, `${at(2)} workers`]);
    });

    it("names the settings that an adopted cluster keeps against the inputs", async () => {
      const frozen = { ...frozenOf(stateWith([1], [2]).requested), pod_cidr: "172.28.0.0/16" };
      const keptBy = async (more: object) => (await found(stateWith([1], [2], { ...known(), frozen, ...more }))).kept;
      assert.deepEqual([await keptBy({ inherited: [] }), await keptBy({})], [["pod_cidr"], []]);
    });

    it("makes no second cluster if the inputs list other machines, or the cluster was uninstalled", async () => {
      const record = known();
      await assert.rejects(locate(stateWith([7], [8], record)), { code: "cluster-missing" });
      machines = {};
      await assert.rejects(locate(stateWith([1], [2], record)), { code: "cluster-missing" });
    });

    it("refuses another cluster that has the same deployment name", async () => {
      machines[1]!.marker!.cluster = "c2";
      await assert.rejects(locate(stateWith([1], [2], known())), { code: "foreign-cluster" });
    });

    it("names a machine that was set aside when a pool has no spare, with the cure", () => {
      const cluster = stateWith([1], [2], recordOf([], { replaced: [recorded(2, "workers")] }));
      const message = /Set aside.*192\.0\.2\.2[^]*kubewright executions start reclaim -d prod -p machines=192\.0\.2\.2/;
      assert.throws(() => planClaims(cluster), { code: "no-spare", message });
    });
  });
});

describe("the state that is saved in the cluster", () => {
  const holding = (bytes: Uint8Array): KubeObject => ({
    ...stateObject(emptyRecord()),
    data: { "state.json.gz": Buffer.from(bytes).toString("base64") },
  });

  it("gives back any inputs as they were", () => {
    const property = fc.property(fc.string({ unit: "binary" }), (inputs) => {
      assert.equal(parseSavedState(stateObject(emptyRecord(), inputs))?.inputs, inputs);
    });
    fc.assert(property, { seed: 18, numRuns: 50 });
  });

  it("counts as missing if it is damaged", () => {
    const damaged = fc.oneof(
      fc.uint8Array(),
      fc.json().map((text) => gzipSync(text)),
    );
    fc.assert(
      fc.property(damaged, (bytes) => parseSavedState(holding(bytes)) === undefined),
      { seed: 18, numRuns: 100 },
    );
  });

  it("is refused in a newer format", () =>
    assert.throws(() => parseSavedState(holding(gzipSync('{"format":2}'))), { code: "record-too-new" }));
});
