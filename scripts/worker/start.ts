import { placeOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/cluster/lock.js";
import { releaseDnsEarly } from "../../plugin/cluster/readiness.js";
import { startNode } from "../../plugin/cluster/service.js";
import { allEnded } from "../../plugin/cluster/wait.js";
import type { Context } from "../../plugin/context.js";
import { markMasters } from "../../plugin/update/members.js";

/** Labels the worker, undoes a stop, and waits until it is Ready. */
export default async function start(ctx: Context): Promise<void> {
  const place = await placeOf(ctx);
  const { cluster } = place;
  if (isTakingOver(cluster)) return;
  await withLock(cluster, async () => {
    await allEnded([startNode(place), releaseDnsEarly(cluster)]);
    const amongOthers = cluster.pools.some(
      ({ role, hosts }) => role === "worker" && hosts.some(({ state }) => state === "started"),
    );
    if (ctx.workflow === "scale" && !amongOthers) await markMasters(cluster);
  });
}
