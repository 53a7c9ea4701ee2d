import { placeOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/cluster/lock.js";
import type { Context } from "../../plugin/context.js";
import { join } from "../../plugin/kubeadm/join.js";

/** Joins this worker to the cluster, unless it is a member already. */
export default async function configure(ctx: Context): Promise<void> {
  const place = await placeOf(ctx);
  if (isTakingOver(place.cluster)) return;
  await withLock(place.cluster, () => join(place));
}
