import { ingressDrift, ingressIsInUse, ingressOf } from "../../plugin/addons/ingress.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context, Drift } from "../../plugin/context.js";
import { driftWithLosses } from "../../plugin/update/drift.js";
import { canCompare } from "../../plugin/update/turn.js";

/** Finds objects and ports that differ from the settings. */
export default async function checkDrift(ctx: Context): Promise<Drift | undefined> {
  const cluster = await clusterOf(ctx);
  const ingress = ingressOf(cluster);
  if (!ingressIsInUse(cluster, ingress) || !(await canCompare(cluster, ingress.id))) return undefined;
  return driftWithLosses([await ingressDrift(cluster, ingress)]);
}
