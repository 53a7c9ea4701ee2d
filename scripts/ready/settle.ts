import { clusterOf, type Place } from "../../plugin/cluster/cluster.js";
import { awaitDns, spreadDns } from "../../plugin/cluster/readiness.js";
import { canBeReady } from "../../plugin/cluster/service.js";
import type { Context } from "../../plugin/context.js";
import { flag } from "../../plugin/settings/values.js";
import { verifyNodes } from "../../plugin/verify/verify.js";

/** Ends an upgrade or maintenance. The drains may have left all of cluster DNS on one node. Upgraded nodes are verified. */
export default async function settle(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const { dns_enabled, existing } = cluster.settings;
  if (flag.parse(ctx.inputs.plan)) return;
  if (!existing && dns_enabled && canBeReady(cluster)) {
    await awaitDns(cluster);
    await spreadDns(cluster);
    await awaitDns(cluster);
  }
  const { upgrading } = cluster.record;
  if (upgrading?.execution !== ctx.executionId) return;
  // An upgrade with nothing left to do may follow one that failed here.
  const touched = ({ hostId }: Place): boolean => upgrading.hosts.length === 0 || upgrading.hosts.includes(hostId);
  await verifyNodes(cluster, cluster.places().filter(touched));
}
