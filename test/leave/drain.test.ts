import assert from "node:assert/strict";
import { drain } from "../../plugin/kubernetes/drain.js";
import { drainLosses } from "../../plugin/kubernetes/drain-losses.js";
import { drainCost } from "../../plugin/kubernetes/pods.js";
import { drainAsKubelet } from "../../plugin/kubernetes/self-drain.js";
import { nodeWith } from "../plugin/deployment.js";
import { podWith, ScriptedCluster } from "./scripted-cluster.js";

describe("what a drain costs", () => {
  it("is the pods without a controller, and those with emptyDir data", () => {
    const pods = [podWith("bare", { owner: "" }), podWith("cache", { emptyDir: true }), podWith("web")];
    assert.deepEqual(drainCost(pods), { unmanaged: ["shop/bare"], withLocalData: ["shop/cache"] });
  });

  it("leaves out static pods, those of DaemonSets and those that have finished or are being deleted", () => {
    const mirror = podWith("etcd", { owner: "", emptyDir: true });
    mirror.metadata.annotations = { "kubernetes.io/config.mirror": "abc" };
    const finished = ["Succeeded", "Failed"].map((phase) => podWith("job", { owner: "", emptyDir: true, phase }));
    const ending = podWith("ending", { owner: "", emptyDir: true });
    ending.metadata.deletionTimestamp = "2030-01-01T00:00:00Z";
    const pods = [mirror, ending, podWith("agent", { owner: "DaemonSet", emptyDir: true }), ...finished];
    assert.deepEqual(drainCost(pods), { unmanaged: [], withLocalData: [] });
  });

  it("counts a pod whose owner does not control it as having no controller", () => {
    const pod = podWith("owned");
    pod.metadata.ownerReferences = [{ kind: "ConfigMap" }];
    assert.deepEqual(drainCost([pod]).unmanaged, ["shop/owned"]);
  });
});

describe("a drain", () => {
  let cluster: ScriptedCluster;
  beforeEach(() => (cluster = new ScriptedCluster({ master: 1, worker: 2 })));
  const run = (inputs = {}) => drain(cluster.node("w1", "scale", inputs), nodeWith());
  const script = (): string => cluster.calls.find(({ step }) => step.endsWith("drain w1"))!.script;

  it("refuses a pod without a controller by name, before it cordons the node", async () => {
    cluster.pods = [podWith("bare", { owner: "" })];
    await assert.rejects(run(), { code: "drain-refused", message: /192\.0\.2\.2: shop\/bare/ });
    assert.deepEqual(cluster.steps(/./), ["192.0.2.1 list the pods of w1"]);
  });

  it("lets kubectl refuse such a pod too, should one arrive meanwhile", async () => {
    await run();
    assert.doesNotMatch(script(), /--force/);
  });

  it("deletes it when forced, and says what is lost", async () => {
    cluster.pods = [podWith("bare", { owner: "" }), podWith("cache", { emptyDir: true })];
    await run({ force: true });
    assert.match(script(), /--force/);
    assert.match(cluster.warnings.join("\n"), /nothing recreates them: shop\/bare\.\n.*emptyDir data: shop\/cache\./);
  });
});

describe("the losses of draining several machines", () => {
  let cluster: ScriptedCluster;
  beforeEach(() => (cluster = new ScriptedCluster({ master: 1, worker: 2 })));
  const losses = (inputs = {}) => drainLosses(cluster.node("w1", "inspect", inputs).cluster.nodes("worker"));

  it("are none if every pod is recreated whole", async () => {
    cluster.pods = [podWith("web"), podWith("elsewhere", { owner: "", node: "m1" })];
    assert.deepEqual(await losses(), []);
  });

  it("name each pod with its machine", async () => {
    cluster.pods = [podWith("cache", { emptyDir: true, node: "w2" }), podWith("bare", { owner: "" })];
    assert.deepEqual(await losses({ force: true }), [
      "192.0.2.2: these pods are deleted, and nothing recreates them: shop/bare.",
      "192.0.2.3: these pods lose their emptyDir data: shop/cache.",
    ]);
  });

  it("are refused for all the machines at once", async () => {
    cluster.pods = [podWith("a", { owner: "" }), podWith("b", { owner: "", node: "w2" })];
    await assert.rejects(losses(), { code: "drain-refused", message: /shop\/a\n.*shop\/b/ });
  });

  it("are said to be unknown, after one try, when the API is down", async () => {
    cluster.apiDown = true;
    assert.match((await losses()).join(), /The pods on 192\.0\.2\.2, 192\.0\.2\.3 could not be listed/);
    assert.equal(cluster.calls.length, 1);
  });
});

describe("a drain without the cluster's kubeconfig", () => {
  let cluster: ScriptedCluster;
  beforeEach(() => (cluster = new ScriptedCluster({ master: 0, worker: 1 }, { existing: true })));
  const run = (inputs = {}) => drainAsKubelet(cluster.node("w1", "uninstall", inputs));

  it("cordons the node and evicts its pods, but not those of DaemonSets", async () => {
    const agent = podWith("agent", { owner: "DaemonSet" });
    cluster.pods = [podWith("web"), agent];
    cluster.answer(/drain w1/, () => ((cluster.pods = [agent]), {}));
    await run();
    const changes = cluster.calls.filter(({ step }) => /cordon|drain/.test(step));
    assert.deepEqual(
      changes.map(({ script }) => script.match(/unschedulable":\w+|pods\/\w+\/eviction/g)),
      [['unschedulable":true'], ["pods/web/eviction"]],
    );
  });

  it("gives up at a budget, and lets the node take pods again", async () => {
    cluster.pods = [podWith("web")];
    cluster.answer(/drain w1/, { stdout: "Cannot evict pod as it would violate the pod's disruption budget.\n" });
    await assert.rejects(run({ drain_timeout: 1 }), { code: "drain-blocked", message: /shop\/web[^]*budget/ });
    assert.equal(cluster.calls.at(-1)?.step, "192.0.2.1 uncordon w1");
  });

  it("fails when the cluster does not answer", async () => {
    cluster.apiDown = true;
    await assert.rejects(run(), { code: "api-unavailable" });
  });
});
