import { clusterOf } from "../../plugin/cluster/cluster.js";
import { awaitDns, canBeReady, spreadDns } from "../../plugin/kubernetes/readiness.js";
import type { Context } from "../../plugin/context.js";
import { flag } from "../../plugin/settings/values.js";

/** Ends an upgrade or maintenance. The drains may have left all of cluster DNS on one node. */
export default async function settle(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const { dns_enabled, existing } = cluster.settings;
  if (flag.parse(ctx.inputs.plan) || existing || !dns_enabled || !canBeReady(cluster)) return;
  await awaitDns(cluster);
  await spreadDns(cluster);
  await awaitDns(cluster);
}
