import { countsOf, discover } from "../../plugin/adopt/discover.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";

/** Returns, by pool, how many machines an adopt would find in the cluster. It changes nothing. */
export default async function countMembers(ctx: Context): Promise<Record<string, number>> {
  return countsOf(await discover(await clusterOf(ctx)));
}
