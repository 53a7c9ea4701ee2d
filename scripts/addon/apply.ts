import { addonOf } from "../../plugin/addons/addon-node.js";
import { applySet, isInUse } from "../../plugin/kubernetes/applied/apply.js";
import { isEmpty } from "../../plugin/kubernetes/applied/inventory.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/kubernetes/lock.js";
import type { Context } from "../../plugin/context.js";
import { importBundledImages } from "../../plugin/update/bundled-images.js";

/** Applies the add-on's chart and objects, and prunes what it no longer has. */
export default async function apply(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const addon = await addonOf(cluster);
  if (!isInUse(cluster, addon)) return ctx.logger.info("This add-on is off or empty, so nothing is applied.");
  // An adopt removes nothing. The next update names what would go, and asks first.
  if (isTakingOver(cluster) && isEmpty(addon)) return;
  await withLock(cluster, async () => {
    if (!isEmpty(addon)) await importBundledImages(cluster);
    await applySet(cluster, addon);
  });
}
