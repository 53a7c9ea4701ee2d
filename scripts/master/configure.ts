import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/kubernetes/lock.js";
import { inTurn } from "../../plugin/cluster/turns.js";
import type { Context } from "../../plugin/context.js";
import { publishMaster } from "../../plugin/kubeadm/admin.js";
import { awaitControlPlane } from "../../plugin/kubeadm/control-plane.js";
import { initialise } from "../../plugin/kubeadm/init.js";
import { join } from "../../plugin/kubeadm/join.js";

/** Initialises the cluster if there has never been one, else joins it. Masters take turns. */
export default async function configure(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  const { cluster } = node;
  if (isTakingOver(cluster)) return;
  await withLock(cluster, () =>
    inTurn(cluster, "masters", async () => {
      await (cluster.record.initialised ? join(node) : initialise(node));
      await awaitControlPlane(node);
      await publishMaster(node);
    }),
  );
}
