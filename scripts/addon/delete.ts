import { withoutAddon } from "../../plugin/addons/addon-node.js";
import { applySet, isInUse } from "../../plugin/kubernetes/applied/apply.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { mayRemove } from "../../plugin/lifecycle/removal.js";
import type { Context } from "../../plugin/context.js";

/** Removes the add-on from a cluster that stays. */
export default async function remove(ctx: Context): Promise<void> {
  if (!mayRemove(ctx)) return;
  const cluster = await clusterOf(ctx);
  const nothing = withoutAddon(ctx.node);
  const clusterStays = ctx.workflow !== "uninstall" || cluster.settings.existing;
  if (clusterStays && isInUse(cluster, nothing)) await withLock(cluster, () => applySet(cluster, nothing));
}
