import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/kubernetes/lock.js";
import type { Context } from "../../plugin/context.js";
import { publishMaster } from "../../plugin/kubeadm/admin.js";
import { awaitControlPlane } from "../../plugin/kubeadm/control-plane.js";
import { initialise } from "../../plugin/kubeadm/init.js";
import { join } from "../../plugin/kubeadm/join.js";
import { inMastersTurn } from "../../plugin/kubeadm/masters-turn.js";

/** Initialises the cluster if there has never been one, else joins it. Masters take turns. */
export default async function configure(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  const { cluster } = node;
  if (isTakingOver(cluster)) return;
  await withLock(cluster, () =>
    inMastersTurn(node, async (onJoin) => {
      await (cluster.record.initialised ? join(node, { onJoin }) : initialise(node));
      await awaitControlPlane(node);
      await publishMaster(node);
    }),
  );
}
