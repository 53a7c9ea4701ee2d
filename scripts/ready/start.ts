import { clusterOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/cluster/lock.js";
import { awaitNode } from "../../plugin/cluster/nodes.js";
import { remainingStep } from "../../plugin/cluster/published.js";
import { awaitDns, awaitReady, spreadDns } from "../../plugin/cluster/readiness.js";
import { canBeReady } from "../../plugin/cluster/service.js";
import type { Context } from "../../plugin/context.js";

/** Waits until every node is Ready and cluster DNS is available. */
export default async function start(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  if (isTakingOver(cluster)) return;
  await withLock(cluster, async () => {
    // Each worker has been seen Ready in its own start, so the second replica can start during the last look.
    if (cluster.record.dnsHeldBack && cluster.places("worker").length > 0) await spreadDns(cluster);
    const nodes = await Promise.all(
      cluster
        .places()
        .filter(({ member }) => member.joined && !member.maintenance)
        .map((place) => awaitNode(place)),
    );
    if (canBeReady(cluster))
      await awaitReady(
        cluster,
        nodes.map((node) => node.metadata.name),
      );
    if (cluster.record.dnsHeldBack) await spreadDns(cluster);
    if (!canBeReady(cluster))
      ctx.logger.info(
        `The nodes have registered. ${cluster.record.inherited ? "" : (remainingStep(cluster.settings) ?? "")}`,
      );
    else if (cluster.settings.dns_enabled) await awaitDns(cluster);
  });
}
