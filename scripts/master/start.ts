import { placeOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/cluster/lock.js";
import { spreadDns } from "../../plugin/cluster/readiness.js";
import { startNode } from "../../plugin/cluster/service.js";
import type { Context } from "../../plugin/context.js";
import { verifyStarted } from "../../plugin/verify/started.js";

/** Labels the master, undoes a stop, and verifies it. */
export default async function start(ctx: Context): Promise<void> {
  const place = await placeOf(ctx);
  const { cluster } = place;
  if (isTakingOver(cluster)) return;
  await withLock(cluster, async () => {
    await startNode(place);
    if (ctx.workflow === "scale" && cluster.settings.dns_enabled) await spreadDns(cluster);
    await verifyStarted(place);
  });
}
