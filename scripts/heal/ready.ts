import { applyServices, hasServices } from "../../plugin/addons/services.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { awaitDns, canBeReady } from "../../plugin/kubernetes/readiness.js";
import type { Context } from "../../plugin/context.js";
import { reviveDns } from "../../plugin/verify/dns.js";

/** Runs after the nodes are healed. Starts the DNS pods again only if they do not come back by themselves. */
export default async function heal(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  if (cluster.settings.dns_enabled && canBeReady(cluster)) {
    await withLock(cluster, () => reviveDns(cluster));
    await awaitDns(cluster);
  }
  if (hasServices(cluster)) await withLock(cluster, () => applyServices(cluster));
}
