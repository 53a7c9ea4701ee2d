import { clusterOf } from "../../plugin/cluster/cluster.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import type { Context } from "../../plugin/context.js";
import { reclaimMachines } from "../../plugin/health/reclaim.js";

/** Wipes replaced machines that have come back, and makes them spares. */
export default async function reclaim(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  await withLock(cluster, () => reclaimMachines(cluster));
}
