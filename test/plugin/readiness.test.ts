import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { podTroubles } from "../../plugin/cluster/readiness.js";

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
      podTroubles(pods, 200).map(({ lasting }) => lasting),
      [true, true, false],
    );
  });

  it("waits out a crash loop at first", () => {
    assert.deepEqual(podTroubles([crashing("coredns", 1)], 30), [
      { text: "kube-system/coredns on a: CrashLoopBackOff", lasting: false },
    ]);
  });
});
