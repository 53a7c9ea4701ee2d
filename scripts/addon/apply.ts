import { addonOf } from "../../plugin/addons/addon-node.js";
import { applySet, isInUse } from "../../plugin/kubernetes/applied/apply.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import type { Context } from "../../plugin/context.js";

/** Applies the add-on's objects, and prunes those that it no longer has. */
export default async function apply(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const addon = await addonOf(cluster);
  if (!isInUse(cluster, addon)) return ctx.logger.info("This add-on is off or empty, so nothing is applied.");
  await withLock(cluster, () => applySet(cluster, addon));
}
