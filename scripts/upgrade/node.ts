import { type ClusterNode, clusterNodeOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { ensureContainerd, fetchImages, installKubernetes } from "../../plugin/host/software.js";
import { hostSpec } from "../../plugin/kubeadm/host-spec.js";
import { awaitNode } from "../../plugin/kubernetes/nodes.js";
import { awaitPeers, drainUnlessAlone, returnToService } from "../../plugin/update/downtime.js";
import { inRollingTurn } from "../../plugin/update/rolling.js";
import { withApiHandedOver } from "../../plugin/upkeep/handover.js";
import { awaitKubeletVersion, restartKubelet, runKubeadmUpgrade } from "../../plugin/upkeep/kubeadm-upgrade.js";
import { withPromptRestarts } from "../../plugin/upkeep/prompt-restarts.js";
import { upgradeOptions } from "../../plugin/upkeep/upgrade.js";
import { verifyNodes } from "../../plugin/verify/verify.js";

/** Upgrades this node in its turn. Each step can be repeated, so an interrupted machine starts again from the top. */
export async function upgradeNode(node: ClusterNode): Promise<void> {
  const { cluster, hostId, member, pool, host } = node;
  const { ctx } = cluster;
  const { plan, version } = upgradeOptions(cluster);
  if (plan) return;
  const { upgrading } = cluster.record;
  if (upgrading?.execution !== ctx.executionId) {
    throw new KubewrightError({
      code: "upgrade-unplanned",
      host: member.address,
      message: "This execution left out the Cluster node, which checks the upgrade and takes the snapshot.",
      advice: "Run upgrade on all nodes; stop_after ends it early. No machine was changed.",
    });
  }
  if (!upgrading.hosts.includes(hostId)) return;
  await inRollingTurn(node, "upgrade", async () => {
    const spec = hostSpec(cluster, pool, version);
    const { packageVersion } = await installKubernetes(ctx, host, spec, ["kubeadm"]);
    await fetchImages(ctx, host, spec);
    await awaitPeers(node);
    await awaitNode(node);
    await drainUnlessAlone(node);
    await withApiHandedOver(node, async () => {
      // kubeadm refuses a containerd that is too old, and removes flags that the new kubelet would refuse.
      if (!member.adopted) await ensureContainerd(ctx, host, spec);
      await withPromptRestarts(node, () => runKubeadmUpgrade(node, version, packageVersion));
      await installKubernetes(ctx, host, hostSpec(cluster, pool, version), ["kubelet", "kubectl"]);
      const restartedAt = await restartKubelet(node);
      await awaitKubeletVersion(node, version);
      // A master's new kubelet may still replace the control plane's containers, so it gets a further heartbeat's time.
      await returnToService(node, member.role === "worker" ? restartedAt : undefined);
    });
    await verifyNodes(cluster, [node]);
    host.logger.info(`Runs ${version}`);
  });
}

export default async (ctx: Context): Promise<void> => upgradeNode(await clusterNodeOf(ctx));
