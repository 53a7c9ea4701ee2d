import { isAbandoned, removeAbandoned } from "../../plugin/lifecycle/abandoned.js";
import { findClusterNode } from "../../plugin/cluster/cluster.js";
import { prepareToLeave } from "../../plugin/lifecycle/leave.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { isRemoval, mayStop } from "../../plugin/lifecycle/removal.js";
import { stopNode } from "../../plugin/lifecycle/service.js";
import type { Context } from "../../plugin/context.js";

/** Drains a worker and stops the kubelet. Before a delete, it first makes sure that the node may leave. */
export default async function stop(ctx: Context): Promise<void> {
  const node = mayStop(ctx) && (await findClusterNode(ctx));
  if (!node) return;
  if (await isAbandoned(node)) return removeAbandoned(node.cluster);
  await withLock(node.cluster, () =>
    isRemoval(ctx) ? prepareToLeave(node) : stopNode(node, { drainFirst: node.member.role === "worker" }),
  );
}
