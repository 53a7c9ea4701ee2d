import { isAbandoned, removeAbandoned } from "../../plugin/lifecycle/abandoned.js";
import { findClusterNode } from "../../plugin/cluster/cluster.js";
import { leave } from "../../plugin/lifecycle/leave.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { mayRemove } from "../../plugin/lifecycle/removal.js";
import type { Context } from "../../plugin/context.js";

/** Removes the Node and any etcd member, and resets the machine. */
export default async function remove(ctx: Context): Promise<void> {
  const node = mayRemove(ctx) && (await findClusterNode(ctx));
  if (!node) return;
  if (await isAbandoned(node)) return removeAbandoned(node.cluster);
  await withLock(node.cluster, () => leave(node));
}
