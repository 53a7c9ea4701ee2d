import { isAbandoned, removeAbandoned } from "../../plugin/cluster/abandoned.js";
import { findPlace } from "../../plugin/cluster/cluster.js";
import { leave } from "../../plugin/cluster/leave.js";
import { withLock } from "../../plugin/cluster/lock.js";
import { mayRemove } from "../../plugin/cluster/removal.js";
import type { Context } from "../../plugin/context.js";

/** Removes the Node and any etcd member, and resets the machine. */
export default async function remove(ctx: Context): Promise<void> {
  const place = mayRemove(ctx) && (await findPlace(ctx));
  if (!place) return;
  if (await isAbandoned(place)) return removeAbandoned(place.cluster);
  await withLock(place.cluster, () => leave(place));
}
