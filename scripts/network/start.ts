import { clusterOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/cluster/lock.js";
import { applyObjects } from "../../plugin/cluster/objects.js";
import type { Context } from "../../plugin/context.js";
import { attachToNetwork, networkObjects, storeRoutesToken } from "../../plugin/network/network.js";

/** Applies the pod network. */
export default async function start(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  if (isTakingOver(cluster)) return;
  await withLock(cluster, async () => {
    await applyObjects(cluster, "apply the network", await networkObjects(cluster));
    if (cluster.settings.network === "routed") await storeRoutesToken(cluster);
    await cluster.change((record) => void (record.networkApplied = true));
    await Promise.all(cluster.places("master").map(attachToNetwork));
  });
}
