import { placeOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/cluster/lock.js";
import { inTurn } from "../../plugin/cluster/turns.js";
import type { Context } from "../../plugin/context.js";
import { publishMaster } from "../../plugin/kubeadm/admin.js";
import { awaitControlPlane } from "../../plugin/kubeadm/control-plane.js";
import { initialise } from "../../plugin/kubeadm/init.js";
import { join } from "../../plugin/kubeadm/join.js";

/** Initialises the cluster if there has never been one, else joins it. Masters take turns. */
export default async function configure(ctx: Context): Promise<void> {
  const place = await placeOf(ctx);
  const { cluster } = place;
  if (isTakingOver(cluster)) return;
  await withLock(cluster, () =>
    inTurn(cluster, "masters", async () => {
      await (cluster.record.initialised ? join(place) : initialise(place));
      await awaitControlPlane(place);
      await publishMaster(place);
    }),
  );
}
