import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { healHost } from "../../plugin/health/replace.js";

/** Starts the runtime, prepares a rebuilt machine again, or replaces a dead one with a spare. */
export default async function heal(ctx: Context): Promise<void> {
  await healHost(await clusterNodeOf(ctx));
}
