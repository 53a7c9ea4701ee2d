import assert from "node:assert/strict";
import { deleteIssuedKubeconfigs, noteIssued } from "../../plugin/access/issued.js";
import { prepareToLeave } from "../../plugin/lifecycle/leave.js";
import { leavingLosses, uninstallLosses } from "../../plugin/lifecycle/leave-losses.js";
import { memberNamed } from "../plugin/deployment.js";
import { podWith, ScriptedCluster } from "./scripted-cluster.js";
import { leave } from "../../scripts/node/delete.js";

const CHANGES = / (drain|stop the kubelet|reset|delete the Node|remove an etcd member)/;

/** What `etcdctl member list` and `endpoint health` print for three masters. */
function etcdWith(...healthy: number[]): { stdout: string } {
  const member = (n: number): string =>
    `a${n}, started, m${n}, https://192.0.2.${n}:2380, https://192.0.2.${n}:2379, false`;
  const health = healthy.map((n) => `https://192.0.2.${n}:2379 is healthy: successfully committed proposal`);
  return { stdout: [...[1, 2, 3].map(member), ...health].join("\n") };
}

async function remove(cluster: ScriptedCluster, instance: string, workflow: string): Promise<void> {
  await prepareToLeave(cluster.node(instance, workflow));
  await leave(cluster.node(instance, workflow));
}

describe("a worker that leaves", () => {
  let cluster: ScriptedCluster;
  beforeEach(() => (cluster = new ScriptedCluster({ master: 1, worker: 1 })));
  const isJoined = (): boolean | undefined => cluster.deployment.record.machines.host_w1?.joined;

  it("is drained, stopped and reset, and only then loses its Node", async () => {
    await remove(cluster, "w1", "scale");
    assert.deepEqual(cluster.steps(CHANGES), [
      "192.0.2.1 drain w1",
      "192.0.2.2 stop the kubelet",
      "192.0.2.2 reset",
      "192.0.2.1 delete the Node w1",
    ]);
    assert.equal(isJoined(), false);
  });

  it("stays as it is while it runs a pod without a controller", async () => {
    cluster.pods = [podWith("bare", { owner: "" })];
    await assert.rejects(remove(cluster, "w1", "scale"), { code: "drain-refused" });
    assert.deepEqual(cluster.steps(CHANGES), []);
  });

  it("is drained too when its stop was skipped", async () => {
    cluster.pods = [podWith("bare", { owner: "" })];
    await assert.rejects(leave(cluster.node("w1", "scale")), { code: "drain-refused" });
    assert.deepEqual(cluster.steps(CHANGES), []);
  });

  it("is not reset if it has become another cluster's", async () => {
    const marker = {
      format: 1,
      cluster: "c-theirs",
      deployment: "x",
      role: "worker",
      pool: "workers",
      network: "weave",
    };
    cluster.answer(/membership/, { stdout: `member\nmarker ${JSON.stringify(marker)}\n` });
    await assert.rejects(remove(cluster, "w1", "scale"), { code: "foreign-cluster" });
    assert.deepEqual(cluster.steps(/ reset| stop the kubelet/), []);
  });

  it("stays a member if its reset fails", async () => {
    cluster.answer(/ reset/, { code: 1, stderr: "device or resource busy" });
    await assert.rejects(remove(cluster, "w1", "scale"), { code: "reset-failed", message: /busy/ });
    assert.equal(isJoined(), true);
  });

  it("only loses its Node if it is dead", async () => {
    cluster.silent.add("192.0.2.2");
    cluster.notReady.add("w1");
    await remove(cluster, "w1", "scale");
    assert.deepEqual(cluster.steps(CHANGES), ["192.0.2.1 delete the Node w1"]);
  });

  it("is not given up if only SSH fails", async () => {
    cluster.silent.add("192.0.2.2");
    cluster.answer(/kubelet's lease/, () => ({ stdout: String(cluster.calls.length) }));
    await assert.rejects(remove(cluster, "w1", "scale"), { code: "unreachable-but-ready" });
    assert.deepEqual(cluster.steps(CHANGES), []);
  });

  it("is only reset when the whole cluster goes", async () => {
    await remove(cluster, "w1", "uninstall");
    assert.deepEqual(cluster.steps(CHANGES), ["192.0.2.2 reset"]);
  });
});

describe("a worker that leaves a cluster whose kubeconfig we lack", () => {
  let cluster: ScriptedCluster;
  beforeEach(() => (cluster = new ScriptedCluster({ master: 0, worker: 1 }, { existing: true })));

  it("is drained before it is reset", async () => {
    cluster.pods = [podWith("web")];
    cluster.answer(/drain w1/, () => ((cluster.pods = []), {}));
    await remove(cluster, "w1", "uninstall");
    assert.deepEqual(cluster.steps(CHANGES), ["192.0.2.1 drain w1", "192.0.2.1 stop the kubelet", "192.0.2.1 reset"]);
  });

  it("is not reset if it cannot be drained", async () => {
    cluster.apiDown = true;
    await assert.rejects(remove(cluster, "w1", "uninstall"), { code: "api-unavailable" });
    assert.deepEqual(cluster.steps(CHANGES), []);
  });
});

describe("a master that leaves", () => {
  it("loses its etcd member, through a peer, before it is reset", async () => {
    const cluster = new ScriptedCluster({ master: 3, worker: 0 });
    cluster.answer(/ask etcd/, etcdWith(1, 2, 3));
    await remove(cluster, "m3", "scale");
    assert.deepEqual(cluster.steps(/remove an etcd member| reset/), [
      "192.0.2.1 remove an etcd member",
      "192.0.2.3 reset",
    ]);
  });

  it("is refused if it is the last one, also when its stop was skipped", async () => {
    const cluster = new ScriptedCluster({ master: 1, worker: 0 });
    await assert.rejects(prepareToLeave(cluster.node("m1", "scale")), { code: "last-master" });
    await assert.rejects(leave(cluster.node("m1", "scale")), { code: "last-master" });
    assert.deepEqual(cluster.steps(CHANGES), []);
  });
});

describe("the losses of leaving", () => {
  it("are a master's snapshots and the data that restores have replaced", async () => {
    const cluster = new ScriptedCluster({ master: 3, worker: 0 });
    cluster.answer(/look for snapshots/, { stdout: "snapshot a.db\nsnapshot b.db\nreplaced 2030\n" });
    const node = cluster.node("m3", "inspect");
    const losses = await leavingLosses(node.cluster, [node], []);
    assert.match(losses.join("\n"), /^192\.0\.2\.3: 2 etcd snapshot.*\n192\.0\.2\.3: the data that restores.*$/);
  });

  it("name, for an uninstall, all that outlives the cluster", async () => {
    const cluster = new ScriptedCluster(
      { master: 1, worker: 1 },
      { external_etcd: { endpoints: ["http://192.0.2.50:2379"] } },
    );
    cluster.deployment.record.replaced = [memberNamed("old", "worker", 9)];
    cluster.silent.add("192.0.2.2");
    const whole = cluster.node("m1", "inspect").cluster;
    const losses = (await uninstallLosses(whole, whole.nodes(), [])).join("\n");
    assert.match(losses, /192\.0\.2\.2 does not answer[^]*192\.0\.2\.9 was replaced[^]*192\.0\.2\.50[^]*hostPath/);
  });
});

describe("issued kubeconfigs", () => {
  it("leave with the cluster, unless the secret has been put to another use", async () => {
    const cluster = new ScriptedCluster({ master: 1, worker: 0 });
    const view = cluster.node("m1", "uninstall").cluster;
    cluster.secrets.set("ada", "# Issued by the deployment prod to ada\n").set("bob", "a password");
    for (const name of ["ada", "bob", "gone"]) await noteIssued(view, name);
    await deleteIssuedKubeconfigs(view);
    assert.deepEqual([...cluster.secrets.keys()], ["bob"]);
  });
});
