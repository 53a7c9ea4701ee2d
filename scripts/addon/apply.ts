import { addonOf } from "../../plugin/addons/addon-node.js";
import { applySet, isInUse } from "../../plugin/kubernetes/applied/apply.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/kubernetes/lock.js";
import type { Context } from "../../plugin/context.js";

/** Applies the add-on's objects, and prunes those that it no longer has. */
export default async function apply(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const addon = await addonOf(cluster);
  if (!isInUse(cluster, addon)) return ctx.logger.info("This add-on is off or empty, so nothing is applied.");
  // An adopt removes nothing. The next update names what would go, and asks first.
  if (isTakingOver(cluster) && addon.objects.length === 0) return;
  await withLock(cluster, () => applySet(cluster, addon));
}
