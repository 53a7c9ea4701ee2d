import { clusterOf } from "../../plugin/cluster/cluster.js";
import { releaseLock } from "../../plugin/kubernetes/lock.js";
import type { Context } from "../../plugin/context.js";

/** Ends a workflow on the embedded engine. Under Cloudify the lock expires instead. */
export default async function finish(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  await releaseLock(cluster);
  if (Object.keys(cluster.record.turns).length > 0) await cluster.change((record) => void (record.turns = {}));
}
