import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { parseMachines } from "../../plugin/settings/machine.js";
import { settingsWith } from "../plugin/settings.js";

describe("settings as people type them", () => {
  it("reach kubeadm with the types that it demands, quoted or not", () => {
    const documents = (typed: (value: unknown) => unknown, text: (value: unknown) => unknown) => [
      {
        kind: "KubeletConfiguration",
        maxPods: typed(200),
        failSwapOn: typed(false),
        featureGates: { NodeSwap: typed(true) },
        kubeReserved: { cpu: "1", pid: "1000" },
        cpuManagerPolicyOptions: { "full-pcpus-only": "true" },
      },
      { kind: "KubeProxyConfiguration", conntrack: { maxPerCore: typed(0) } },
      { kind: "ClusterConfiguration", apiServer: { extraArgs: [{ name: "v", value: text(2) }] } },
    ];
    const asItIs = (value: unknown) => value;
    const clean = documents(asItIs, String);
    assert.deepEqual(settingsWith({ kubeadm_config: documents(String, asItIs) }).kubeadm_config, clean);
    assert.deepEqual(settingsWith({ kubeadm_config: clean }).kubeadm_config, clean);
  });

  it("are called empty where a key has no value", () => {
    assert.throws(() => settingsWith({ ssh: { user: null } }), /ssh\.user: is empty/);
    assert.throws(() => parseMachines([{ address: "a", node_name: null }], {}, "hosts"), /node_name is empty/);
  });
});
