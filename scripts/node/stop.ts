import { isAbandoned, removeAbandoned } from "../../plugin/cluster/abandoned.js";
import { findPlace } from "../../plugin/cluster/cluster.js";
import { prepareToLeave } from "../../plugin/cluster/leave.js";
import { withLock } from "../../plugin/cluster/lock.js";
import { isRemoval, mayStop } from "../../plugin/cluster/removal.js";
import { stopNode } from "../../plugin/cluster/service.js";
import type { Context } from "../../plugin/context.js";

/** Drains a worker and stops the kubelet. Before a delete, it first makes sure that the node may leave. */
export default async function stop(ctx: Context): Promise<void> {
  const place = mayStop(ctx) && (await findPlace(ctx));
  if (!place) return;
  if (await isAbandoned(place)) return removeAbandoned(place.cluster);
  await withLock(place.cluster, () =>
    isRemoval(ctx) ? prepareToLeave(place) : stopNode(place, { drainFirst: place.member.role === "worker" }),
  );
}
