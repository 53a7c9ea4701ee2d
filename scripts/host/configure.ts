import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { imageTiming, prepareMachine } from "../../plugin/lifecycle/prepare.js";

/** Installs containerd and Kubernetes, on all new machines at once. */
export default async function configure(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  // Changing a machine that has joined is the job of update, which takes one at a time.
  if (node.member.joined) return;
  await withLock(node.cluster, () => prepareMachine(node, imageTiming(node)));
}
