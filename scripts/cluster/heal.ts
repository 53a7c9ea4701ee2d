import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { reviveControlPlane } from "../../plugin/health/repair.js";

/** Restarts the masters' services if that can bring the API back, and refuses otherwise. */
export default async function heal(ctx: Context): Promise<void> {
  await reviveControlPlane(await clusterOf(ctx));
}
