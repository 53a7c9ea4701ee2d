import { hasServices, planServices } from "../../plugin/addons/services.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context, Drift } from "../../plugin/context.js";
import { driftWithLosses } from "../../plugin/update/drift.js";
import { canCompare } from "../../plugin/update/turn.js";

/** Finds how the cluster services, such as storage, differ from the inputs. */
export default async function checkDrift(ctx: Context): Promise<Drift | undefined> {
  const cluster = await clusterOf(ctx);
  if (!hasServices(cluster) || !(await canCompare(cluster, "each cluster service"))) return undefined;
  return driftWithLosses(await planServices(cluster));
}
