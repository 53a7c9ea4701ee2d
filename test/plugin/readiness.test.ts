import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { awaitServices, podTroubles, releaseDnsEarly } from "../../plugin/cluster/readiness.js";
import type { Host } from "../../plugin/ssh/host.js";
import { Sandbox } from "../host/fixture.js";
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
    const clusters = ["w1", "w2"].map((name) => deployment.place(name).cluster);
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

describe("the wait for a routed node's Services", () => {
  const box = new Sandbox();

  /** The hold shows in the first look at the packet filter. `timeout` stands in for the probe. */
  async function wait(probeStatus: number, waiting?: object) {
    box.program(
      "iptables",
      "mkdir held 2>/dev/null && echo '-A FORWARD -m comment --comment kubewright-routed -j DROP'",
    );
    box.program("timeout", `exit ${probeStatus}`);
    const place = new Deployment({ master: 1, worker: 1 }, { network: "routed" }).place("w1");
    const status = { containerStatuses: [{ name: "kube-proxy", restartCount: 0, state: { waiting } }] };
    const items = [{ metadata: { name: "kube-proxy-a", namespace: "kube-system" }, spec: { nodeName: "w1" }, status }];
    const listed = { code: 0, stdout: JSON.stringify({ items }), stderr: "" };
    place.cluster.host = (address) => ({ address, attempt: () => Promise.resolve(listed) }) as unknown as Host;
    const warnings: string[] = [];
    const attempt = (_step, script) => Promise.resolve(box.attempt(script));
    place.host = { attempt, logger: { warn: (text) => warnings.push(text) } } as unknown as Host;
    await awaitServices(place, 0);
    return warnings;
  }

  it("probes once the hold is lifted", async () => {
    assert.deepEqual(await wait(0), []);
    const programs = box.calls().map((call) => call.split(" ")[0]);
    assert.deepEqual(programs, ["iptables", "iptables", "timeout"]);
  });

  it("fails when kube-proxy cannot start", async () => {
    const waiting = { reason: "ErrImagePull", message: "not found" };
    await assert.rejects(wait(1, waiting), { code: "not-ready", message: /kube-proxy-a on w1: ErrImagePull/ });
  });

  it("warns when the time is up for another reason", async () => {
    assert.match((await wait(1)).join(), /192.0.2.2 does not reach the API's Service/);
  });
});
