import assert from "node:assert/strict";
import { locateExisting } from "../../plugin/lifecycle/existing.js";
import { ScriptedCluster } from "./scripted-cluster.js";

describe("workers for a cluster whose kubeconfig we lack", () => {
  function locate(settings: object, { joined = false } = {}) {
    const scripted = new ScriptedCluster({ master: 0, worker: 1 }, { existing: true });
    scripted.secrets
      .set("kubernetes_master_ip", "192.0.2.9")
      .set("kubernetes_master_port", "6443")
      .set("bootstrap_hash", "sha256:abc");
    scripted.deployment.record.machines.host_w1!.joined = joined;
    const { cluster, pool } = scripted.node("w1", "install");
    Object.assign(pool.settings, settings);
    return locateExisting(cluster);
  }

  it("are refused with settings that could not be applied", async () => {
    await assert.rejects(locate({ labels: { disk: "ssd" }, userKubeconfig: true }), {
      code: "kubeconfig-needed",
      message: /worker_labels and worker_user_kubeconfig cannot be applied/,
    });
  });

  it("are taken without those, and stay operable once they have joined", async () => {
    assert.equal((await locate({})).endpoint?.host, "192.0.2.9");
    assert.equal((await locate({ labels: { disk: "ssd" } }, { joined: true })).endpoint?.port, 6443);
  });
});
