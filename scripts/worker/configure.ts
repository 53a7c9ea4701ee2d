import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/kubernetes/lock.js";
import { releaseDnsEarly } from "../../plugin/kubernetes/readiness.js";
import { allFinished } from "../../plugin/async/wait.js";
import type { Context } from "../../plugin/context.js";
import { join } from "../../plugin/kubeadm/join.js";

/** Joins this worker to the cluster, unless it is a member already. */
export default async function configure(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  const { cluster } = node;
  if (isTakingOver(cluster)) return;
  await withLock(cluster, () =>
    allFinished([join(node), ...(cluster.nodes("master").length > 1 ? [releaseDnsEarly(cluster, 1)] : [])]),
  );
}
