import { applySet } from "../../plugin/addons/apply.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/cluster/lock.js";
import type { Context } from "../../plugin/context.js";
import { attachToNetwork, networkSet, storeRoutesToken } from "../../plugin/network/network.js";
import { addonsWanted, applyProxyArgs } from "../../plugin/update/network.js";

/** Applies the pod network. */
export default async function start(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  await cluster.change((record) => void (record.addons ??= addonsWanted(cluster)));
  if (isTakingOver(cluster)) return;
  await withLock(cluster, async () => {
    await applyProxyArgs(cluster);
    await applySet(cluster, await networkSet(cluster));
    if (cluster.settings.network === "routed") await storeRoutesToken(cluster);
    await cluster.change((record) => void (record.networkApplied = true));
    await Promise.all(cluster.places("master").map(attachToNetwork));
  });
}
