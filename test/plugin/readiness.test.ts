import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { isStuck } from "../../plugin/kubernetes/pod-troubles.js";
import { releaseDnsEarly } from "../../plugin/kubernetes/readiness.js";
import type { Host } from "../../plugin/ssh/host.js";
import { Deployment, nodeWith } from "./deployment.js";

function crashing(name: string, ranSeconds: number) {
  const terminated = { startedAt: new Date(0).toISOString(), finishedAt: new Date(ranSeconds * 1000).toISOString() };
  const status = {
    name,
    restartCount: 5,
    state: { waiting: { reason: "CrashLoopBackOff" } },
    lastState: { terminated },
  };
  return {
    metadata: { name, namespace: "kube-system" },
    spec: { nodeName: "a" },
    status: { containerStatuses: [status] },
  };
}

describe("pods in the way of a wait", () => {
  it("gives up on a crash loop, unless a lost lease explains it", () => {
    const pods = [crashing("coredns", 40), crashing("kube-scheduler", 1), crashing("kube-scheduler", 40)];
    assert.deepEqual(
      pods.map((pod) => isStuck(pod, 200)),
      [true, true, false],
    );
  });

  it("waits out a crash loop at first", () => {
    assert.equal(isStuck(crashing("coredns", 1), 30), false);
  });
});

describe("a new cluster's second CoreDNS replica", () => {
  const tainted = (key: string) => nodeWith({ spec: { taints: [{ key, effect: "NoSchedule" }] } });
  const master = tainted("node-role.kubernetes.io/control-plane");

  /** The steps on the master when two workers ask at once, and whether the replica is still held back. */
  async function release(items: object[]) {
    const deployment = new Deployment({ master: 1, worker: 2 });
    Object.assign(deployment.record, { dnsHeldBack: true, networkApplied: true });
    const steps: string[] = [];
    const attempt = (step: string) => {
      steps.push(step);
      return Promise.resolve({ code: 0, stdout: JSON.stringify({ items }), stderr: "" });
    };
    const clusters = ["w1", "w2"].map((name) => deployment.node(name).cluster);
    for (const cluster of clusters) cluster.host = (address) => ({ address, attempt }) as unknown as Host;
    await Promise.all(clusters.map((cluster) => releaseDnsEarly(cluster)));
    return { steps, heldBack: deployment.record.dnsHeldBack === true };
  }

  it("starts once a second node takes pods, by one request for all who ask", async () => {
    assert.deepEqual(await release([master, nodeWith()]), {
      steps: ["list the nodes", "scale cluster DNS"],
      heldBack: false,
    });
  });

  it("waits while the others are not Ready, or still tainted so", async () => {
    const others = [nodeWith({ ready: "False" }), tainted("node.kubernetes.io/not-ready")];
    assert.deepEqual(await release([master, ...others]), { steps: ["list the nodes"], heldBack: true });
  });
});
