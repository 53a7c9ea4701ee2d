import assert from "node:assert/strict";
import { describe, it } from "mocha";
import {
  localVolumesIn,
  lostInHeal,
  type PersistentVolume,
  refuseVolumeLoss,
  volumeLosses,
} from "../../plugin/kubernetes/local-volumes.js";
import { prepareToLeave } from "../../plugin/lifecycle/leave.js";
import { ScriptedCluster } from "./scripted-cluster.js";

const boundTo = (key: string, values: string[]) => ({
  nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: "In", values }] }] } },
});

function volume(claim: string, nodes: string[], spec = {}, phase = "Bound"): PersistentVolume {
  return {
    metadata: { name: `pvc-${claim}` },
    spec: {
      capacity: { storage: "1Gi" },
      claimRef: { namespace: "shop", name: claim },
      hostPath: { path: `/data/${claim}` },
      ...boundTo("kubernetes.io/hostname", nodes),
      ...spec,
    },
    status: { phase },
  };
}

function clusterWith(inputs: object = {}): ScriptedCluster {
  const cluster = new ScriptedCluster({ master: 1, worker: 2 }, inputs);
  const items = [volume("db", ["w1"]), volume("cache", ["w1"]), volume("logs", ["w2"])];
  cluster.answer(/list the volumes/, { stdout: JSON.stringify({ items }) });
  return cluster;
}

const BOTH = "192.0.2.2: the cluster loses these local volumes: shop/cache (1Gi), shop/db (1Gi).";

describe("local volumes", () => {
  it("are those with data that only one node can reach", () => {
    const volumes = [
      volume("db", ["w1"]),
      volume("disk", ["w1"], { hostPath: undefined, local: { path: "/mnt/a" } }),
      volume("lvm", [], { hostPath: undefined, csi: {}, ...boundTo("topology.topolvm.io/node", ["w1"]) }),
      volume("zonal", [], { hostPath: undefined, csi: {}, ...boundTo("topology.kubernetes.io/zone", ["w1"]) }),
      volume("kept", ["w1"], {}, "Released"),
      volume("unused", ["w1"], { claimRef: undefined }, "Available"),
      volume("shared", ["w1", "w2"]),
      volume("anywhere", [], { nodeAffinity: undefined }),
      volume("nfs", ["w1"], { hostPath: undefined }),
    ];
    const titles = localVolumesIn(volumes).map(({ title }) => title);
    assert.deepEqual(titles, ["shop/db (1Gi)", "shop/disk (1Gi)", "shop/lvm (1Gi)", "pvc-kept (1Gi)"]);
  });

  it("are named for the machines that leave, also with storage off", async () => {
    assert.deepEqual(await volumeLosses([clusterWith().node("w1", "scale")]), [BOTH]);
  });

  it("are named for workers of a cluster that was made elsewhere, if its kubeconfig is known", async () => {
    const cluster = clusterWith({ existing: true });
    assert.deepEqual(await volumeLosses([cluster.node("w1", "scale")]), []);
    cluster.secrets.set("kubeconfig", "apiVersion: v1");
    assert.deepEqual(await volumeLosses([cluster.node("w1", "scale")]), [BOTH]);
  });

  it("are lost in a heal only where the machine or their folder is gone", async () => {
    const cluster = clusterWith();
    const losses = () => volumeLosses([cluster.node("w1", "heal")], lostInHeal);
    assert.deepEqual(await losses(), []);
    cluster.answer(/look for its local volumes/, { stdout: "0\n" });
    assert.deepEqual(await losses(), ["192.0.2.2: the cluster loses these local volumes: shop/db (1Gi)."]);
    cluster.silent.add("192.0.2.2");
    assert.deepEqual(await losses(), [BOTH]);
  });

  it("stop a step if they cannot be listed", async () => {
    const cluster = clusterWith();
    cluster.answer(/list the volumes/, { code: 1, stderr: "Forbidden" });
    assert.match(String(await volumeLosses([cluster.node("w1", "scale")])), /could not be listed/);
    await assert.rejects(refuseVolumeLoss(cluster.node("w1", "heal"), ""), { code: "kubectl-failed" });
  });

  it("stop a scale-in before the drain on an engine that cannot ask, unless it is forced", async () => {
    const cluster = clusterWith();
    await assert.rejects(prepareToLeave(cluster.node("w1", "scale")), { code: "volume-loss-refused" });
    assert.deepEqual(cluster.steps(/drain/), []);
    await prepareToLeave(cluster.node("w1", "scale", { force: true }));
    assert.deepEqual(cluster.warnings, [BOTH]);
    assert.equal(cluster.steps(/drain/).length, 1);
  });
});
