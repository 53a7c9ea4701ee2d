import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { verifyError } from "../../plugin/report.js";
import { verifyNodes, verifyReport, verifyStarted } from "../../plugin/verify/verify.js";
import { ScriptedCluster, useFastClock, workingNetwork } from "./scripted.js";

/** As a real kubelet logged it. */
const CALICO = String.raw`error E1230 00:13:57.050647    1026 pod_workers.go:1324] "Error syncing pod, skipping" err="failed to \"CreatePodSandbox\" for \"kubewright-verify-31462110-node3_kube-system(a01f5135100baa95c3aa1234502cf3da)\" with CreatePodSandboxError: \"Failed to create sandbox for pod \\\"kubewright-verify-31462110-node3_kube-system(a01f5135100baa95c3aa1234502cf3da)\\\": rpc error: code = Unknown desc = failed to setup network for sandbox \\\"34265ed27979a4cfa0c962ffe0db045ac0993cb2251cc0835e10c89b431774b3\\\": plugin type=\\\"calico\\\" failed (add): failed to find plugin \\\"calico\\\" in path [/opt/cni/bin]\"" pod="kube-system/kubewright-verify-31462110-node3"
cni 10-calico.conflist
cni 10-weave.conflist`;

const on = (name: string, answer: string | object) => (machine: string) => (machine === name ? answer : undefined);

function verify(scripted: ScriptedCluster, ...names: string[]): Promise<void> {
  const { cluster } = scripted.node("w1");
  return verifyNodes(
    cluster,
    cluster.nodes().filter(({ member }) => names.length === 0 || names.includes(member.name)),
  );
}

function report(scripted: ScriptedCluster, instance = "w1") {
  const { cluster } = scripted.node(instance);
  return verifyReport(cluster, cluster.nodes());
}

describe("verifying nodes at the end of a workflow", () => {
  useFastClock();

  it("asks a master as often for 300 nodes as for 3, and removes every pod", async () => {
    const counts = [];
    for (const worker of [2, 299]) {
      const scripted = new ScriptedCluster({ master: 1, worker });
      scripted.dnsOn = ["m1", "w1"];
      await verify(scripted);
      assert.equal(new Set(scripted.ran("remove the probe pod")).size, worker + 1);
      counts.push(scripted.steps.filter(({ step }) => !step.endsWith("probe pod")).length);
    }
    assert.deepEqual(counts, [4, 4]);
  });

  it("names a leftover CNI file, and still removes its pod", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 2 });
    scripted.rules["start a probe pod"] = on("w2", CALICO);
    const message =
      /1 of 3 nodes\.\n {2}192.0.2.3: No pod can start: failed to setup network for sandbox: plugin type="calico" .*\n.*net.d\/10-calico.conflist/;
    await assert.rejects(verify(scripted), { code: "verify-failed", message });
    assert.ok(scripted.ran("remove the probe pod").includes("w2"));
  });

  it("fails a node that cannot reach Services, and quotes its kube-proxy", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 });
    const state = { waiting: { reason: "CrashLoopBackOff" } };
    const status = { phase: "Running", containerStatuses: [{ name: "kube-proxy", restartCount: 3, state }] };
    scripted.rules = {
      "ask from the probe pod": on("w1", "api 10.152.183.1\nreached 10.32.0.2\nresolved 10.152.183.1"),
      "look at the pods": () => [
        { metadata: { name: "kube-proxy-x", namespace: "kube-system" }, spec: { nodeName: "w1" }, status },
      ],
      "read the pods' last lines": () => "iptables is not available, token abcdef.0123456789abcdef\n\0",
    };
    const message =
      /cannot reach the Service kubernetes[^]*kube-proxy-x on w1: CrashLoopBackOff\n +\| iptables is not available, token \[redacted\]/;
    await assert.rejects(verify(scripted, "w1"), { code: "verify-failed", message });
  });

  it("says when pods have the wrong resolver", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 }, { service_cidr: "10.96.0.0/12" });
    scripted.rules["ask from the probe pod"] = (_, script) =>
      workingNetwork(script).replace(/^resolved .*/m, "unresolved yes");
    await assert.rejects(verify(scripted), /Its resolver is 10.152.183.10, but cluster DNS is at 10.96.0.10/);
  });

  it("waits out a fault that passes", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 });
    const answers = ["api 10.152.183.1", "gone yes"];
    scripted.rules["ask from the probe pod"] = () => answers.shift();
    await verify(scripted, "w1");
    assert.deepEqual(scripted.ran("start a probe pod"), ["w1", "w1"]);
  });

  it("without cluster DNS, looks up no name and calls a probe on another node", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 }, { dns_enabled: false });
    await verify(scripted, "w1");
    assert.deepEqual(scripted.ran("remove the probe pod").sort(), ["m1", "w1"]);
    assert.ok(scripted.steps.every(({ script }) => !script.includes("getent -s")));
    scripted.rules["ask from the probe pod"] = () => workingNetwork("");
    await assert.rejects(verify(scripted, "w1"), /cannot reach pods on other nodes: 10.32.9.1 on m1/);
  });

  it("does not blame a node for a peer that cannot be reached", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 2 }, { dns_enabled: false });
    scripted.rules["ask from the probe pod"] = (_, script) => workingNetwork(script).replace("reached 10.32.9.2", "");
    await verify(scripted, "w1");
    assert.deepEqual(scripted.ran("listen in the probe pod"), ["w2", "m1"]);
  });

  it("leaves out the nodes for which the operator has yet to supply a part", async () => {
    for (const inputs of [{ network: "none" }, { external_cloud_provider: true }]) {
      const scripted = new ScriptedCluster({ master: 1, worker: 1 }, inputs);
      if (inputs.network) scripted.kubeNode("w1").status.conditions = [{ type: "Ready", status: "False" }];
      else
        scripted.kubeNode("w1").spec.taints = [
          { key: "node.cloudprovider.kubernetes.io/uninitialized", effect: "NoSchedule" },
        ];
      await verify(scripted);
      assert.deepEqual(scripted.ran("ask from the probe pod").slice(0, 1), ["m1"]);
      assert.ok(!scripted.ran("ask from the probe pod").includes("w1"));
      assert.match(scripted.logged.join("\n"), /cannot be tried on w1 yet. Install/);
      assert.equal((await report(scripted)).nodes[1].awaitsOperator, true);
    }
  });

  it("needs no kubeconfig, except to set up the routed network", async () => {
    const scripted = new ScriptedCluster({ master: 0, worker: 1 }, { existing: true, network: "routed" });
    await verify(scripted);
    assert.deepEqual(
      scripted.steps.map(({ step }) => step),
      ["read its Node", "start a probe pod", "ask from the probe pod", "remove the probe pod"],
    );
    scripted.kubeNode("w1").status.conditions = [];
    await assert.rejects(verify(scripted), /routed network needs the cluster's kubeconfig/);
  });

  it("fails, but finds no fault, where the check could not run", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 });
    scripted.rules["ask from the probe pod"] = on("w1", { code: 1, stderr: "The machine lacks the program getent." });
    await assert.rejects(verify(scripted), { code: "verify-incomplete", message: /lacks the program getent/ });
  });

  it("takes no finding from a probe that a NetworkPolicy holds, unless no policy could cause it", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 });
    const attempt = (type: string, answer: string) => {
      const policy = { metadata: { name: "deny-all" }, spec: { podSelector: {}, policyTypes: [type] } };
      scripted.rules = { "ask from the probe pod": () => answer, "list the network policies": () => [policy] };
      return verify(scripted, "w1");
    };
    const held = "api 10.152.183.1\nmachine-reached yes";
    await attempt("Egress", held);
    assert.match(scripted.logged.join("\n"), /was not verified[^]*kube-system\/deny-all/);
    await assert.rejects(attempt("Ingress", held), { code: "verify-failed" });
    await assert.rejects(attempt("Egress", "api 10.152.183.1"), { code: "verify-failed" });
    await assert.rejects(attempt("Egress", `${held}\nresolver 10.9.9.9\nunresolved yes`), { code: "verify-failed" });
  });
});

describe("the report of verify", () => {
  useFastClock();
  const results = async (scripted: ScriptedCluster) => (await report(scripted)).nodes.map(({ result }) => result);

  it("passes a cluster of one node, tainted and cordoned", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 0 });
    scripted.kubeNode("m1").spec = { unschedulable: true, taints: [{ key: "a", effect: "NoExecute" }] };
    assert.equal(verifyError(await report(scripted, "m1")), undefined);
  });

  it("passes a slow node, however long its first tries took", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 });
    scripted.rules["ask from the probe pod"] = (_, script) =>
      script.includes("timeout:4") ? undefined : "api 10.152.183.1";
    assert.deepEqual(await results(scripted), ["passed", "passed"]);
  });

  it("fails a node under disk pressure, where only a static pod would start", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 });
    scripted.kubeNode("w1").status.conditions!.push({ type: "DiskPressure", status: "True" });
    assert.deepEqual(await results(scripted), ["passed", "failed"]);
  });

  it("fails the masters when no scheduler is at work", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 });
    const items = [{ metadata: { name: "kube-scheduler" }, spec: { renewTime: new Date(0).toISOString() } }];
    scripted.rules["read the controllers' leases"] = () => `100\n\n${JSON.stringify({ items })}`;
    assert.match((await report(scripted)).nodes[0].detail, /no kube-scheduler has been at work/);
  });

  it("tells an API that is down from machines that SSH does not reach", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 });
    scripted.rules["list the nodes"] = () => ({ code: 1, stderr: "kubewright: no API server is set up here" });
    assert.deepEqual(await results(scripted), ["failed", "failed"]);
    scripted.rules = {};
    scripted.silent.add("w1");
    assert.deepEqual(await results(scripted), ["passed", "unknown"]);
  });
});

describe("a node that has just started", () => {
  async function verifiesItself(workflow: string, readyState?: string): Promise<boolean> {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 });
    const nodes = [{ id: "ready", typeHierarchy: ["cloudify.nodes.kubeadm.Ready"] }];
    const instances = readyState ? [{ nodeId: "ready", state: readyState }] : [];
    await verifyStarted(scripted.node("w1", { workflow, deployment: () => Promise.resolve({ nodes, instances }) }));
    return scripted.ran("ask from the probe pod").length > 0;
  }

  it("leaves the check to a Ready node that is yet to start", async () => {
    assert.equal(await verifiesItself("install", "uninitialized"), false);
    assert.equal(await verifiesItself("start", "started"), false);
  });

  it("is verified in a scale-out, and where the blueprint has no Ready node", async () => {
    assert.equal(await verifiesItself("scale", "started"), true);
    assert.equal(await verifiesItself("install"), true);
  });
});
