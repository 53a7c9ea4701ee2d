import assert from "node:assert/strict";
import type { KubeObject } from "../../plugin/kubernetes/objects.js";
import { editedFiles, workloadEdits } from "../../plugin/upkeep/edits.js";
import { ScriptedCluster } from "../leave/scripted-cluster.js";

describe("the edits by hand that an upgrade would discard", () => {
  const PATH = "/var/lib/kubelet/config.yaml";
  const ORIGINAL = "kind: KubeletConfiguration\nmaxPods: 110\n";
  let cluster: ScriptedCluster;
  beforeEach(() => {
    cluster = new ScriptedCluster({ master: 1, worker: 1 }, { kubernetes_version: "1.33.4" });
    cluster.answer(/render/, { stdout: `file config.yaml ${btoa(ORIGINAL)}\n` });
  });
  function found(content: string, { kubeadm = "v1.33.4", untouched = false } = {}): Promise<string[]> {
    const stdout = `file ${PATH} ${btoa(content)}\n${untouched ? `untouched ${PATH}\n` : ""}kubeadm ${kubeadm}\n`;
    cluster.answer(/look for edits/, { stdout });
    return editedFiles(cluster.node("w1", "inspect"));
  }

  it("are named by file and field, without their values", async () => {
    assert.deepEqual(await found("kind: KubeletConfiguration\nmaxPods: 250\npodPidsLimit: 9\n"), [
      `192.0.2.2: the edits by hand to ${PATH} are discarded. The upgrade would: change maxPods, remove podPidsLimit.`,
    ]);
  });

  it("are none in a file that has its checksum, or that means the same", async () => {
    assert.deepEqual(await found(`${ORIGINAL}other: 1\n`, { untouched: true }), []);
    assert.deepEqual(await found(`# A comment\n${ORIGINAL}`), []);
  });

  it("include those that an adopted machine came with", async () => {
    cluster.deployment.record.machines.host_w1!.adopted = true;
    assert.match((await found(`${ORIGINAL}other: 1\n`, { untouched: true })).join(), /remove other/);
  });

  it("are named by file alone once the machine has the new kubeadm", async () => {
    assert.deepEqual(await found(`${ORIGINAL}other: 1\n`, { kubeadm: "v1.34.3" }), [
      `192.0.2.2: the edits by hand to ${PATH} are discarded.`,
    ]);
  });

  it("are not said to be none on a machine that does not answer", async () => {
    cluster.silent.add("192.0.2.2");
    assert.match((await found(ORIGINAL)).join(), /could not be checked/);
  });

  it("include those to an add-on's pod, but not the API server's defaults", () => {
    const workload = (container: object, pod = {}): KubeObject => ({
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "coredns" },
      spec: { template: { spec: { containers: [{ name: "coredns", ...container }], ...pod } } },
    });
    const defaulted = workload({ resources: {}, imagePullPolicy: "IfNotPresent" }, { restartPolicy: "Always" });
    assert.deepEqual(workloadEdits(defaulted, workload({})), []);
    const edited = workload({ args: ["--v=3"] }, { nodeSelector: { rack: "a" } });
    assert.deepEqual(workloadEdits(edited, workload({})), ["remove nodeSelector.rack", "remove --v"]);
    assert.deepEqual(workloadEdits(edited, workload({}), { ownArgs: true }), ["remove nodeSelector.rack"]);
  });
});
