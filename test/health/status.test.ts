import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { checkRemovable } from "../../plugin/kubeadm/etcd.js";
import { reviveControlPlane } from "../../plugin/health/revive.js";
import { statusOf } from "../../plugin/health/status.js";
import { ScriptedCluster, useFastClock } from "../verify/scripted.js";

const NO_ETCDCTL = "etcdctl-failed 126 etcd's image has no etcdctl\n";
const NO_ANSWER = "etcdctl-failed 1 Error: context deadline exceeded\n";
const API_DOWN = { code: 1, stderr: "The connection to the server 192.0.2.1:6443 was refused" };

const external = { external_etcd: { endpoints: ["https://192.0.2.99:2379"] } };

describe("status", () => {
  useFastClock();
  const status = (scripted: ScriptedCluster, maxAge?: number) => statusOf(scripted.node("m1").cluster, maxAge);

  it("does not call a Ready node healthy on which no pod starts", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 }, external);
    assert.equal((await status(scripted)).healthy, true);
    scripted.rules["start a probe pod"] = (machine) => (machine === "w1" ? 'error err="runc is missing"' : undefined);
    const { healthy, machines } = await status(scripted);
    assert.deepEqual([healthy, machines[1].state], [false, "blocked"]);
    assert.equal(machines[1].reason, "No pod can start: runc is missing");
  });

  it("only warns if no pod could be tried", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 0 }, external);
    scripted.rules["start a probe pod"] = () => ({ code: 1, stderr: "The machine lacks the program ctr." });
    const { healthy, warnings } = await status(scripted);
    assert.equal(healthy, true);
    assert.match(warnings.join(), /not known whether a pod can start.*lacks the program ctr/);
  });

  it("spares the nodes a pod at each poll", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 0 }, external);
    for (let poll = 0; poll < 3; poll++) await status(scripted, 300);
    assert.deepEqual(scripted.ran("start a probe pod"), ["m1"]);
  });

  it("reports a lost quorum only if etcd was asked", async () => {
    const scripted = new ScriptedCluster({ master: 3, worker: 0 });
    scripted.rules["look at its health"] = () => `prepared\nmember\napi-ready\n${NO_ETCDCTL}`;
    const { etcd, warnings } = await status(scripted);
    assert.equal(etcd, undefined);
    assert.match(warnings.join(), /quorum is not known: etcd's image has no etcdctl/);
    scripted.rules["look at its health"] = () => `prepared\nmember\n${NO_ANSWER}`;
    assert.equal((await status(scripted)).etcd?.quorum, false);
    for (const name of ["m1", "m2", "m3"]) scripted.silent.add(name);
    assert.equal((await status(scripted)).etcd, undefined);
  });
});

describe("heal's advice about etcd", () => {
  useFastClock(100);
  const remove = (answer: object) => {
    const scripted = new ScriptedCluster({ master: 3, worker: 0 });
    scripted.rules["ask etcd"] = () => answer;
    const { cluster, member } = scripted.node("m3");
    return checkRemovable(cluster, member);
  };

  it("is no restore while etcd could not be asked", async () => {
    await assert.rejects(remove({ code: 1, stdout: NO_ETCDCTL }), {
      code: "etcd-unasked",
      message: /^(?![^]*restore)/,
    });
  });

  it("is no restore while an API server is ready, whatever etcdctl says", async () => {
    await assert.rejects(remove({ code: 0, stdout: NO_ANSWER }), { code: "etcd-unasked" });
  });

  it("is a restore when etcd gives no answer", async () => {
    await assert.rejects(remove({ code: 1, stdout: NO_ANSWER }), { code: "quorum-lost" });
  });

  it("is no restore when etcd is well and only the API servers are down", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 0 });
    const url = "https://192.0.2.1";
    scripted.rules = {
      "list the nodes": () => API_DOWN,
      "wait for the API server": () => API_DOWN,
      "ask etcd": () => `a1, started, m1, ${url}:2380, ${url}:2379, false\n${url}:2379 is healthy`,
    };
    await assert.rejects(reviveControlPlane(scripted.node("m1").cluster), { code: "control-plane-unhealthy" });
  });
});
