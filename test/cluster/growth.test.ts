import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { describe, it } from "mocha";
import { parseSavedState, stateObject } from "../../plugin/adopt/saved-state.js";
import type { ClusterNode } from "../../plugin/cluster/cluster.js";
import { membersOf } from "../../plugin/cluster/record.js";
import { readNodes } from "../../plugin/health/status.js";
import { applyLabelsAndTaints } from "../../plugin/kubernetes/labels.js";
import { findNode, type KubeNode, lastHeartbeat } from "../../plugin/kubernetes/nodes.js";
import { awaitReady } from "../../plugin/kubernetes/readiness.js";
import type { Host } from "../../plugin/ssh/host.js";
import type { Script } from "../../plugin/ssh/shell.js";
import { inRollingTurn } from "../../plugin/update/rolling.js";
import { Deployment, heldWork, nodeWith } from "../plugin/deployment.js";

const HOSTNAME = "kubernetes.io/hostname";

/** A master that answers for a Node of each machine, and counts its commands and the Nodes in its answers. */
class Api {
  commands = 0;
  sent = 0;
  /** The names of the Nodes that were patched. That of `refused` fails instead. */
  readonly patched = new Set<string>();
  refused?: string;
  readonly nodes: KubeNode[];
  readonly workers: ClusterNode[];

  constructor(count: number) {
    const deployment = new Deployment({ master: 1, worker: count });
    this.nodes = membersOf(deployment.record).map(({ name }) =>
      nodeWith({ metadata: { name, labels: { [HOSTNAME]: name } } }),
    );
    const executionId = randomUUID();
    this.workers = Array.from({ length: count }, (_, index) => deployment.node(`w${index + 1}`, { executionId }));
    const attempt = (_step: string, script: Script) => Promise.resolve(this.#answer(script));
    for (const { cluster } of this.workers) cluster.host = (address) => ({ address, attempt }) as unknown as Host;
  }

  #answer({ text }: Script): object {
    this.commands++;
    const named = (pattern: RegExp): string[] | undefined => pattern.exec(text)?.[1]?.match(/w\d+/g) ?? undefined;
    const [patches, leases] = [named(/patch node (.*) --type/), named(/get lease (.*) --ignore/)];
    if (leases) return { code: 0, stdout: leases.map((name) => `${name}   time-of-${name}\n`).join(""), stderr: "" };
    if (patches) {
      for (const name of patches) if (name !== this.refused) this.patched.add(name);
      return { code: Number(patches.includes(this.refused ?? "")), stdout: "", stderr: `${this.refused} is denied` };
    }
    const url = new URL(/--raw '(\/api\/v1\/nodes[^']*)'/.exec(text)?.[1] ?? assert.fail(text), "https://master");
    const names = /^kubernetes\.io\/hostname in \((.*)\)$/.exec(url.searchParams.get("labelSelector") ?? "")?.[1];
    const items = this.nodes.filter(({ metadata }) => names?.split(",").includes(metadata.labels![HOSTNAME]!) ?? true);
    this.sent += items.length;
    return { code: 0, stdout: JSON.stringify({ items }), stderr: "" };
  }
}

describe("a cluster of 100 workers", () => {
  const questions: Record<string, (node: ClusterNode) => Promise<unknown>> = {
    "look for their Nodes": async (node) => assert.equal((await findNode(node))?.metadata.name, node.member.name),
    "are diagnosed": ({ cluster, member }) => readNodes(cluster, member),
    "wait to be Ready": ({ cluster, member }) => awaitReady(cluster, [member.name]),
  };
  for (const [what, ask] of Object.entries(questions)) {
    it(`reads each Node once when they ${what} one after the other, and by one command when at once`, async () => {
      const api = new Api(100);
      for (const worker of api.workers) await ask(worker);
      assert.deepEqual([api.commands, api.sent], [100, 100]);
      await Promise.all(api.workers.map(ask));
      assert.deepEqual([api.commands, api.sent], [101, 200]);
    });
  }

  it("labels all Nodes by one command", async () => {
    const api = new Api(100);
    await Promise.all(api.workers.map(applyLabelsAndTaints));
    assert.deepEqual([api.commands, api.patched.size], [2, 100]);
  });

  it("fails only the worker whose labels are refused", async () => {
    const api = new Api(100);
    api.refused = "w2";
    const outcomes = await Promise.allSettled(api.workers.slice(0, 3).map(applyLabelsAndTaints));
    assert.deepEqual(
      outcomes.map(({ status }) => status),
      ["fulfilled", "rejected", "fulfilled"],
    );
  });

  it("reads the leases of all kubelets by one command", async () => {
    const api = new Api(100);
    const times = await Promise.all(api.workers.map(({ cluster }, at) => lastHeartbeat(cluster, api.nodes[at + 1]!)));
    assert.deepEqual([api.commands, times], [1, api.workers.map(({ member }) => `time-of-${member.name}`)]);
  });

  it("finds a Node whose hostname label was changed, and none that is missing", async () => {
    const api = new Api(100);
    api.nodes[1]!.metadata.labels = { [HOSTNAME]: "other" };
    api.nodes.splice(2, 1);
    const found = await Promise.all(api.workers.slice(0, 3).map((worker) => findNode(worker)));
    assert.deepEqual(
      found.map((node) => node?.metadata.name),
      ["w1", undefined, "w3"],
    );
  });

  it("waits for a Node that is not Ready", async () => {
    const api = new Api(100);
    api.nodes[1]!.status.conditions = [];
    const waiting = awaitReady(api.workers[0]!.cluster, ["w1"]);
    await findNode(api.workers[1]!);
    api.nodes[1]!.status.conditions = [{ type: "Ready", status: "True" }];
    await waiting;
    assert.equal(api.commands, 2);
  });

  it("has those that wait for a rolling turn stand in one queue", async () => {
    const deployment = new Deployment({ master: 1, worker: 100 }, { batch_size: 1 });
    const { work, begun, end } = heldWork();
    const first = inRollingTurn(deployment.node("w1"), "update", work);
    await begun;
    await assert.rejects(inRollingTurn(deployment.node("w2"), "update", work), { queue: "update-workers" });
    end();
    await first;
  });
});

describe("the saved state of a cluster", () => {
  it("fits into a Secret with 5,000 machines, which is all that Kubernetes supports", () => {
    const { record } = new Deployment({ master: 3, worker: 4997 });
    const hosts = membersOf(record).map((member) => {
      const name = `${randomBytes(6).toString("hex")}.rack.example.org`;
      Object.assign(member, { name, address: name, machineId: randomBytes(16).toString("hex") });
      Object.assign(member, { productUuid: randomUUID(), interface: "eno1", arch: "amd64", iptablesBackend: "nft" });
      return { address: name, labels: { serial: randomBytes(6).toString("hex") } };
    });
    const secret = stateObject(record, JSON.stringify({ worker_hosts: hosts }));
    assert.ok(JSON.stringify(secret).length < 2 ** 20);
    assert.deepEqual(parseSavedState(secret)?.record.machines, record.machines);
  });
});
