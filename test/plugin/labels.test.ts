import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { diffLabelsAndTaints, type LabelsAndTaints, wantedLabelsAndTaints } from "../../plugin/kubernetes/labels.js";
import type { KubeNode } from "../../plugin/kubernetes/nodes.js";
import { parseNodeSettings } from "../../plugin/settings/node.js";
import { Deployment, nodeWith } from "./deployment.js";

const parse = (given: object) => parseNodeSettings({ labels: {}, taints: [], ...given }, { name: "workers" });
const gpu = { key: "dedicated", value: "gpu", effect: "NoSchedule" };
const reserved = { key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" };

describe("a pool's labels and taints", () => {
  it("are the same as a string, a list or a mapping", () => {
    const labels = { disk: "ssd", "example.com/rack": "7", bare: "" };
    for (const given of [
      "disk=ssd, example.com/rack=7 bare=",
      ["disk=ssd", "example.com/rack=7", "bare="],
      { disk: "ssd", "example.com/rack": 7, bare: null },
    ]) {
      assert.deepEqual(parse({ labels: given }).labels, labels);
    }
    for (const given of [
      "dedicated=gpu:NoSchedule spot:NoExecute",
      ["dedicated=gpu:NoSchedule", "spot=:NoExecute"],
      { dedicated: "gpu:NoSchedule", spot: "NoExecute" },
    ]) {
      assert.deepEqual(parse({ taints: given }).taints, [gpu, { key: "spot", effect: "NoExecute" }]);
    }
  });

  it("are refused in a mapping or list, by input and item", () => {
    assert.throws(() => parse({ labels: { disk: "very fast" }, taints: ["x:Sometimes"] }), {
      code: "bad-setting",
      message: /worker_labels: "disk=very fast" is not of the form[^]*worker_taints: "x:Sometimes"/,
    });
    assert.throws(() => parse({ labels: { long: "x".repeat(64) } }), { code: "bad-setting" });
  });

  it("keep pods off masters only where there are workers", () => {
    const taintsOf = (worker: number) => wantedLabelsAndTaints(new Deployment({ master: 1, worker }).node("m1")).taints;
    assert.deepEqual([taintsOf(0), taintsOf(1)], [[], [reserved]]);
  });

  it("hold a taint's key and effect once, as Kubernetes demands", () => {
    const taints = `${reserved.key}:NoSchedule dedicated=old:NoSchedule dedicated=gpu:NoSchedule`;
    assert.deepEqual(
      wantedLabelsAndTaints(new Deployment({ master: 1, worker: 1 }, {}, { taints }).node("m1")).taints,
      [reserved, gpu],
    );
  });
});

describe("a Node's marks", () => {
  function applied(node: KubeNode, wanted: LabelsAndTaints): KubeNode {
    const { metadata, spec } = diffLabelsAndTaints(node, wanted).patch as Pick<KubeNode, "metadata" | "spec">;
    const labels = Object.entries({ ...node.metadata.labels, ...metadata.labels }).filter(
      ([, value]) => value !== null,
    );
    return nodeWith({ metadata: { ...metadata, labels: Object.fromEntries(labels) }, spec: { ...node.spec, ...spec } });
  }
  const theirs = { key: "theirs", effect: "NoExecute" };
  const wanted = { labels: { disk: "ssd" }, taints: [gpu] };
  const marked = () => applied(nodeWith({ metadata: { labels: { theirs: "1" } }, spec: { taints: [theirs] } }), wanted);

  it("are added beside other people's, once", () => {
    assert.deepEqual([marked().metadata.labels, marked().spec.taints], [{ theirs: "1", disk: "ssd" }, [theirs, gpu]]);
    assert.deepEqual(diffLabelsAndTaints(marked(), wanted), { changes: [] });
  });

  it("are removed only if they were ours", () => {
    const { metadata, spec } = applied(marked(), { labels: {}, taints: [] });
    assert.deepEqual([metadata.labels, spec.taints], [{ theirs: "1" }, [theirs]]);
  });

  it("get a new value in place of the old", () => {
    const next = { labels: { disk: "hdd" }, taints: [{ ...gpu, value: "tpu" }] };
    assert.deepEqual(diffLabelsAndTaints(marked(), next).changes, [
      "set label disk=hdd",
      "set taint dedicated:NoSchedule",
    ]);
    assert.deepEqual(applied(marked(), next).spec.taints, [theirs, ...next.taints]);
  });

  it("are written on condition of the Node's version when taints change", () => {
    assert.match(JSON.stringify(diffLabelsAndTaints(nodeWith(), wanted).patch), /"resourceVersion":"7"/);
    assert.doesNotMatch(
      JSON.stringify(diffLabelsAndTaints(nodeWith(), { ...wanted, taints: [] }).patch),
      /resourceVersion/,
    );
  });

  it("survive a damaged note of which are ours", () => {
    for (const damaged of ["{", "null", '{"labels":7,"taints":{}}']) {
      const node = nodeWith({
        metadata: { labels: { old: "1" }, annotations: { "kubewright.io/managed": damaged } },
        spec: { taints: [theirs] },
      });
      assert.deepEqual(diffLabelsAndTaints(node, wanted).changes, [
        "set label disk=ssd",
        "set taint dedicated:NoSchedule",
      ]);
    }
  });
});
