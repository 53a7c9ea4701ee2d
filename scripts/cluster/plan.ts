import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context, Drift } from "../../plugin/context.js";
import { planInstall } from "../../plugin/update/install-plan.js";

/** Checks the settings and all machines as an install would, and says what it would do where. It changes nothing. */
export default async function plan(ctx: Context): Promise<Drift[]> {
  return planInstall(await clusterOf(ctx));
}
