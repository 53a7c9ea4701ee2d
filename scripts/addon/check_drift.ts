import { addonOf } from "../../plugin/addons/addon-node.js";
import { isInUse } from "../../plugin/kubernetes/applied/apply.js";
import { planSet } from "../../plugin/kubernetes/applied/drift.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context, Drift } from "../../plugin/context.js";
import { driftWithLosses } from "../../plugin/update/drift.js";
import { canCompare } from "../../plugin/update/turn.js";

/** Finds how the cluster differs from the chart and the manifests. */
export default async function checkDrift(ctx: Context): Promise<Drift | undefined> {
  const cluster = await clusterOf(ctx);
  const addon = await addonOf(cluster);
  if (!isInUse(cluster, addon) || !(await canCompare(cluster, addon.id))) return undefined;
  return driftWithLosses([await planSet(cluster, addon)]);
}
