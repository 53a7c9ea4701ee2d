import { findPlace } from "../../plugin/cluster/cluster.js";
import { prepareToLeave } from "../../plugin/cluster/leave.js";
import { withLock } from "../../plugin/cluster/lock.js";
import { stopNode } from "../../plugin/cluster/service.js";
import type { Context } from "../../plugin/context.js";

/** Drains a worker and stops the kubelet. Before a delete, it first makes sure that the node may leave. */
export default async function stop(ctx: Context): Promise<void> {
  const place = await findPlace(ctx);
  if (!place) return;
  const leaving = ["uninstall", "scale", "update"].includes(ctx.workflow);
  await withLock(place.cluster, () =>
    leaving ? prepareToLeave(place) : stopNode(place, { drainFirst: place.member.role === "worker" }),
  );
}
