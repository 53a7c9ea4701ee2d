import { adoptCluster } from "../../plugin/adopt/adopt.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";

/** Rebuilds the record from the machines. It restarts nothing. */
export default async function adopt(ctx: Context): Promise<void> {
  await adoptCluster(await clusterOf(ctx));
}
