import { type ClusterNode, findClusterNode } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { isAbandoned, removeAbandoned } from "../../plugin/lifecycle/abandoned.js";
import { clusterGoes, prepareToLeave, removeMaster, removeWorker, resetMember } from "../../plugin/lifecycle/leave.js";
import { mayRemove } from "../../plugin/lifecycle/removal.js";
import { flag } from "../../plugin/settings/values.js";

/** Removes the Node and any etcd member, and resets the machine. */
export default async function remove(ctx: Context): Promise<void> {
  const node = mayRemove(ctx) && (await findClusterNode(ctx));
  if (!node) return;
  if (await isAbandoned(node)) return removeAbandoned(node.cluster);
  await withLock(node.cluster, () => leave(node));
}

export async function leave(node: ClusterNode): Promise<void> {
  if (clusterGoes(node)) return resetMember(node);
  if (node.member.role === "master") return removeMaster(node);
  // This operation can be run without `stop`. Only ignore_failure lets it reset a worker that was not drained.
  const isForced = flag.safeParse(node.cluster.ctx.parameters.ignore_failure).data;
  if (node.member.maintenance !== "stopped" && !isForced) await prepareToLeave(node);
  await removeWorker(node);
}
