import { loadAll } from "js-yaml";
import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { clusterConfiguration, initDocuments } from "../../plugin/kubeadm/config.js";
import { mergeByKind, toYaml } from "../../plugin/settings/kubeadm-documents.js";
import { Deployment } from "./deployment.js";

const kind = "ClusterConfiguration";
const arg = (name: string, value: string) => ({ name, value });
const merged = (ours: object, ...theirs: object[]) =>
  mergeByKind(
    { kind, ...ours },
    theirs.map((fields) => ({ kind, ...fields })),
  );

describe("merging kubeadm documents", () => {
  it("merges mappings, removes with null, replaces the rest, and lets the last win", () => {
    const ours = { a: { keep: 1, drop: 2 }, list: [1, 2] };
    assert.deepEqual(merged(ours, { a: { drop: null, add: 3 }, list: [3] }, { a: { add: 4 } }), {
      kind,
      a: { keep: 1, add: 4 },
      list: [3],
    });
    assert.deepEqual(ours, { a: { keep: 1, drop: 2 }, list: [1, 2] });
  });

  it("merges arguments by name, and keeps one that the user repeats", () => {
    const theirs = [arg("b", "2"), arg("b", "3")];
    assert.deepEqual(merged({ extraArgs: [arg("a", "1"), arg("b", "1")] }, { extraArgs: theirs }).extraArgs, [
      arg("a", "1"),
      ...theirs,
    ]);
  });

  it("adds to the certificate's names", () => {
    assert.deepEqual(merged({ certSANs: ["a", "b"] }, { certSANs: ["b", "c"] }).certSANs, ["a", "b", "c"]);
  });

  it("leaves documents of other kinds out", () => {
    assert.deepEqual(merged({}, { kind: "KubeletConfiguration", maxPods: 7 }), { kind });
  });

  it("writes users' text as data", () => {
    const documents = [{ kind, values: ["true", "1.10", "a: b\n---\nkind: Other", "*"] }, { kind: "Second" }];
    assert.deepEqual(loadAll(toYaml(documents)), documents);
  });
});

describe("kubeadm's configuration", () => {
  const deploymentWith = (inputs: object) => new Deployment({ master: 1, worker: 1 }, inputs);

  it("lays the inputs over our defaults, and kubeadm_config over both", () => {
    const { cluster } = deploymentWith({
      cis_defaults: false,
      controller_manager_args: "kube-api-qps=1 v=1",
      kubeadm_config: { kind, controllerManager: { extraArgs: [arg("v", "2")] } },
    }).node("m1");
    const { extraArgs } = clusterConfiguration(cluster).controllerManager as { extraArgs: object[] };
    assert.deepEqual(extraArgs, [arg("kube-api-burst", "200"), arg("kube-api-qps", "1"), arg("v", "2")]);
  });

  it("names the running version, not the one that the inputs ask for", () => {
    const deployment = deploymentWith({ kubernetes_version: "1.34.3" });
    deployment.record.version = "1.33.4";
    assert.equal(clusterConfiguration(deployment.node("m1").cluster).kubernetesVersion, "v1.33.4");
  });

  it("has the stable endpoint, with its port, and DNS at the Service range's base + 10", () => {
    const inputs = { control_plane_endpoint: "[2001:db8::1]", service_cidr: "172.20.8.64/26" };
    const [, cluster, kubelet] = initDocuments(deploymentWith(inputs).node("m1"));
    assert.deepEqual([cluster.controlPlaneEndpoint, kubelet.clusterDNS], ["[2001:db8::1]:6443", ["172.20.8.74"]]);
  });
});
