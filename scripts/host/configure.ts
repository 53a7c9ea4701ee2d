import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { prepareInOrder } from "../../plugin/lifecycle/prepare.js";
import type { Context } from "../../plugin/context.js";

/** Installs containerd and Kubernetes. A machine that has joined is left to update, which takes turns. */
export default async function configure(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  if (!node.member.joined) await withLock(node.cluster, () => prepareInOrder(node));
}
