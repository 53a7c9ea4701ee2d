import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { healNode } from "../../plugin/health/repair.js";

/** Restarts the services, or else resets the node and joins it again. */
export default async function heal(ctx: Context): Promise<void> {
  await healNode(await clusterNodeOf(ctx));
}
