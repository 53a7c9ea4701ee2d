import { ingressDrift, ingressOf } from "../../plugin/addons/ingress.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context, Drift } from "../../plugin/context.js";
import { driftOf } from "../../plugin/update/drift.js";

/** Finds objects and ports that differ from the settings. */
export default async function checkDrift(ctx: Context): Promise<Drift | undefined> {
  const cluster = await clusterOf(ctx);
  return driftOf(await ingressDrift(cluster, ingressOf(cluster)));
}
