import { applyIngress, ingressIsInUse, ingressOf } from "../../plugin/addons/ingress.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import type { Context } from "../../plugin/context.js";

/** Runs the pool's ingress controller and opens its ports, or takes both away. */
export default async function apply(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const ingress = ingressOf(cluster);
  if (ingressIsInUse(cluster, ingress)) await withLock(cluster, () => applyIngress(cluster, ingress));
}
