import { placeOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/cluster/lock.js";
import { releaseDnsEarly } from "../../plugin/cluster/readiness.js";
import { allFinished } from "../../plugin/cluster/wait.js";
import type { Context } from "../../plugin/context.js";
import { join } from "../../plugin/kubeadm/join.js";

/** Joins this worker to the cluster, unless it is a member already. */
export default async function configure(ctx: Context): Promise<void> {
  const place = await placeOf(ctx);
  const { cluster } = place;
  if (isTakingOver(cluster)) return;
  await withLock(cluster, () =>
    allFinished([join(place), ...(cluster.places("master").length > 1 ? [releaseDnsEarly(cluster, 1)] : [])]),
  );
}
