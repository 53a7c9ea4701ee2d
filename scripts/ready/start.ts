import { applyServices } from "../../plugin/addons/services.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/kubernetes/lock.js";
import { awaitNode, isReady } from "../../plugin/kubernetes/nodes.js";
import { awaitDns, awaitReady, canBeReady, spreadDns } from "../../plugin/kubernetes/readiness.js";
import type { Context } from "../../plugin/context.js";
import { verifyNodes } from "../../plugin/verify/verify.js";
import { startBackups } from "../../plugin/backup/schedule.js";

/** Waits until every node is Ready and cluster DNS is available, verifies that pods work, and applies the cluster services. */
export default async function start(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  if (isTakingOver(cluster)) return;
  await withLock(cluster, async () => {
    // Each worker's start has waited for it to be Ready, so CoreDNS's second replica already has a node to go to.
    if (cluster.record.dnsHeldBack && cluster.nodes("worker").length > 0) await spreadDns(cluster);
    const joined = cluster.nodes().filter(({ member }) => member.joined && !member.maintenance);
    const nodes = await Promise.all(joined.map(awaitNode));
    const unready = nodes.filter((node) => !isReady(node)).map((node) => node.metadata.name);
    if (canBeReady(cluster) && unready.length > 0) await awaitReady(cluster, unready);
    if (cluster.record.dnsHeldBack) await spreadDns(cluster);
    const needsDns = cluster.settings.dns_enabled && canBeReady(cluster);
    await verifyNodes(cluster, joined, {
      meanwhile: needsDns ? () => awaitDns(cluster) : undefined,
      kubeNodes: unready.length === 0 ? nodes : undefined,
    });
    await applyServices(cluster);
    await startBackups(cluster);
  });
}
