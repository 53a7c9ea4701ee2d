import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { checkNetworkObjects } from "../../plugin/health/check.js";

/** Unhealthy when one of the network's objects is missing. */
export default async function checkStatus(ctx: Context): Promise<void> {
  await checkNetworkObjects(await clusterOf(ctx));
}
