import { placeOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/cluster/lock.js";
import { startNode } from "../../plugin/cluster/service.js";
import type { Context } from "../../plugin/context.js";
import { markMasters } from "../../plugin/update/members.js";

/** Labels the worker, undoes a stop, and waits until it is Ready. */
export default async function start(ctx: Context): Promise<void> {
  const place = await placeOf(ctx);
  if (isTakingOver(place.cluster)) return;
  await withLock(place.cluster, async () => {
    await startNode(place);
    if (ctx.workflow === "scale") await markMasters(place.cluster);
  });
}
