import { shareRecord } from "../../plugin/backup/schedule.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import type { Context } from "../../plugin/context.js";
import { clusterSteps } from "../../plugin/update/cluster.js";
import { applySteps } from "../../plugin/update/drift.js";
import { endpointSteps } from "../../plugin/update/endpoint.js";
import { orphanSteps } from "../../plugin/update/orphans.js";
import { encryptionSteps } from "../../plugin/update/encryption.js";

/** Moves the endpoint, turns encryption on or off, stores the settings for the nodes that join later, and removes add-ons that no node has. */
export default async function update(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  await withLock(cluster, async () => {
    await applySteps(await endpointSteps(cluster));
    await applySteps(await encryptionSteps(cluster));
    await applySteps(await clusterSteps(cluster));
    await applySteps(await orphanSteps(cluster));
    await shareRecord(cluster);
  });
}
