import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/kubernetes/lock.js";
import { startNode } from "../../plugin/lifecycle/service.js";
import type { Context } from "../../plugin/context.js";
import { markMasters } from "../../plugin/lifecycle/member-sets.js";
import { verifyStarted } from "../../plugin/verify/verify.js";

/** Labels the worker, undoes a stop, waits until it is Ready, and verifies it. */
export default async function start(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  const { cluster } = node;
  if (isTakingOver(cluster)) return;
  await withLock(cluster, async () => {
    await startNode(node);
    // The masters need their taint only when the first worker comes.
    const amongOthers = cluster.pools.some(
      ({ role, hosts }) => role === "worker" && hosts.some(({ state }) => state === "started"),
    );
    if (ctx.workflow === "scale" && !amongOthers) await markMasters(cluster);
    await verifyStarted(node);
  });
}
