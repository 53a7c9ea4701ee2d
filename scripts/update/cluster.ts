import { clusterOf } from "../../plugin/cluster/cluster.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import type { Context } from "../../plugin/context.js";
import { clusterSteps } from "../../plugin/update/cluster.js";
import { applySteps } from "../../plugin/update/drift.js";

/** Stores and publishes the settings, for the nodes that join later. */
export default async function update(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  await withLock(cluster, async () => applySteps(await clusterSteps(cluster)));
}
