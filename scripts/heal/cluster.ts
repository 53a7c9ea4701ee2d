import { fenceReturnedMasters } from "../../plugin/restore/old-masters.js";
import { removeAbandoned } from "../../plugin/lifecycle/abandoned.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { reviveControlPlane } from "../../plugin/health/revive.js";

/** Restarts the masters' services if that can bring the API back, and refuses otherwise. */
export default async function heal(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  await fenceReturnedMasters(cluster);
  await reviveControlPlane(cluster);
  await removeAbandoned(cluster);
}
