import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { isRetry } from "../../plugin/errors.js";
import { healNode } from "../../scripts/heal/node.js";
import { isWidespread } from "../../plugin/health/reset-guard.js";
import { ScriptedCluster, useFastClock } from "../verify/scripted.js";

/** Workers whose kubelet does not start. `cure` is the step that mends one, if any does. */
function withBrokenKubelets(workers: number, names: string[], cure?: string, look = "member\nhas-pods") {
  const scripted = new ScriptedCluster({ master: 1, worker: workers });
  const broken = new Set(names);
  const tryStep = (step: string) => (machine: string) => {
    if (step === cure) broken.delete(machine);
    return broken.has(machine) ? { code: 1, stderr: "the kubelet does not start" } : undefined;
  };
  scripted.rules = {
    "look at its health": (machine) => (broken.has(machine) ? `prepared\n${look}\nstopped kubelet` : undefined),
    "restart its services": tryStep("restart"),
    "kubeadm join": tryStep("join"),
    "read the kubelet's log": () => "unknown flag: --bad",
  };
  return scripted;
}

/** Heals them side by side, with retries, as an engine does. Returns the code of each failure. */
function heal(scripted: ScriptedCluster, names: string[], parameters = {}): Promise<(string | undefined)[]> {
  const run = (name: string, retryNumber: number): Promise<string | undefined> =>
    healNode(scripted.node(name, { retryNumber, parameters })).then(
      () => undefined,
      async (error) => {
        if (!isRetry(error)) return error.code ?? Promise.reject(error);
        await new Promise((resolve) => setTimeout(resolve, 20));
        return run(name, retryNumber + 1);
      },
    );
  return Promise.all(names.map((name) => run(name, 0)));
}

const barePod = { metadata: { name: "notes", namespace: "default" }, spec: {}, status: { phase: "Running" } };

describe("healing workers", () => {
  useFastClock();

  it("resets none if a restart helps, and verifies each", async () => {
    const scripted = withBrokenKubelets(3, ["w1", "w2", "w3"], "restart");
    assert.deepEqual(await heal(scripted, ["w1", "w2", "w3"]), [undefined, undefined, undefined]);
    assert.deepEqual(scripted.ran("^reset$"), []);
    assert.deepEqual(scripted.ran("ask from the probe pod").sort(), ["w1", "w2", "w3"]);
  });

  it("resets none for a fault that all share, and restarts each only once", async () => {
    const scripted = withBrokenKubelets(3, ["w1", "w2", "w3"], "join");
    assert.deepEqual((await heal(scripted, ["w1", "w2", "w3"])).sort(), ["halted", "halted", "shared-fault"]);
    assert.deepEqual(scripted.ran(/^(reset|drain .*)$/), []);
    assert.equal(scripted.ran("restart its services").length, 3);
  });

  it("sees a shared fault when asked to heal one machine, and quotes its kubelet", async () => {
    const scripted = withBrokenKubelets(2, ["w1", "w2"]);
    await assert.rejects(healNode(scripted.node("w1")), { code: "shared-fault", message: /\| unknown flag: --bad/ });
  });

  it("drains and resets one machine at a time", async () => {
    const scripted = withBrokenKubelets(6, ["w1", "w2"], "join");
    assert.deepEqual(await heal(scripted, ["w1", "w2"]), [undefined, undefined]);
    const steps = scripted.steps.map(({ step }) => /^(drain|reset$|kubeadm join|ask from)/.exec(step)?.[0]);
    const once = ["drain", "reset", "kubeadm join", "ask from"];
    assert.deepEqual(steps.filter(Boolean), [...once, ...once]);
  });

  it("stops if that one does not come back, and a later heal resets no other", async () => {
    const scripted = withBrokenKubelets(6, ["w1", "w2"]);
    assert.equal((await heal(scripted, ["w1", "w2"]))[1], "halted");
    scripted.deployment.record.turns = {};
    assert.deepEqual(await heal(scripted, ["w2"]), ["halted"]);
    assert.deepEqual(scripted.ran("^reset$"), ["w1"]);
  });

  it("stops at the first that does not come back, even by force", async () => {
    const scripted = withBrokenKubelets(3, ["w1", "w2", "w3"]);
    await heal(scripted, ["w1", "w2", "w3"], { force: true });
    assert.deepEqual(scripted.ran("^reset$"), ["w1"]);
  });

  it("names the pods that a reset would destroy, and resets only by force", async () => {
    const scripted = withBrokenKubelets(2, ["w1"], "join");
    scripted.rules["list the pods of w1"] = () => [barePod];
    await assert.rejects(healNode(scripted.node("w1")), { code: "reset-refused", message: /default\/notes/ });
    assert.deepEqual(scripted.ran("^reset$"), []);
    assert.deepEqual(await heal(scripted, ["w1"], { force: true }), [undefined]);
    assert.deepEqual(scripted.ran("^reset$"), ["w1"]);
  });

  it("joins any number of wiped machines again, since they have nothing to lose", async () => {
    const scripted = withBrokenKubelets(3, ["w1", "w2", "w3"], "join", "outside");
    assert.deepEqual(await heal(scripted, ["w1", "w2", "w3"]), [undefined, undefined, undefined]);
  });

  it("puts back what was set on the Node by hand, even if the first try broke off", async () => {
    const scripted = withBrokenKubelets(2, ["w1"]);
    const node = scripted.kubeNode("w1");
    node.metadata.labels = { rack: "r2", "kubernetes.io/hostname": "w1" };
    node.spec.taints = [
      { key: "db", value: "only", effect: "NoSchedule" },
      { key: "node.kubernetes.io/unreachable", effect: "NoExecute" },
    ];
    await heal(scripted, ["w1"]);
    [node.metadata.labels, node.spec.taints] = [{}, []];
    const outside = () => (scripted.ran("kubeadm join")[1] ? undefined : "prepared\noutside");
    scripted.rules = { "look at its health": outside, "look at its membership": outside };
    assert.deepEqual(await heal(scripted, ["w1"]), [undefined]);
    const patch = JSON.parse(
      /-p '(.*)'/.exec(scripted.steps.find(({ step }) => step === "label the node")!.script)![1],
    );
    assert.deepEqual(patch.metadata.labels, { rack: "r2", "kubewright.io/pool": "workers" });
    assert.deepEqual(patch.spec.taints, [{ key: "db", value: "only", effect: "NoSchedule" }]);
    assert.doesNotMatch(patch.metadata.annotations["kubewright.io/managed"], /rack|db/, "an update would remove them");
    assert.equal(scripted.deployment.record.machines.host_w1.rejoining, undefined);
  });

  it("fails, without a reset, on a Ready node where no pod starts", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 });
    scripted.rules["start a probe pod"] = () => 'error err="runc is missing"';
    await assert.rejects(healNode(scripted.node("w1")), { code: "verify-failed", message: /runc is missing/ });
    assert.deepEqual([scripted.ran("restart its services"), scripted.ran("^reset$")], [["w1"], []]);
  });

  it("counts three machines as many, and two in a small pool", () => {
    const cases = [
      [1, 1],
      [2, 4],
      [2, 5],
      [3, 300],
    ];
    assert.deepEqual(
      cases.map(([broken, peers]) => isWidespread(broken, peers)),
      [false, true, false, true],
    );
  });
});
