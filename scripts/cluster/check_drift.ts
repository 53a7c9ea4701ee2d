import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context, Drift } from "../../plugin/context.js";
import { clusterDrift } from "../../plugin/update/cluster.js";

/** Validates the new settings, warns of those that cannot apply, and compares what the cluster has stored. */
export default async function checkDrift(ctx: Context): Promise<Drift[] | undefined> {
  const drift = await clusterDrift(await clusterOf(ctx));
  return drift.length > 0 ? drift : undefined;
}
