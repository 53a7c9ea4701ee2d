import { placeOf } from "../../plugin/cluster/cluster.js";
import { withLock } from "../../plugin/cluster/lock.js";
import { prepareInOrder } from "../../plugin/cluster/prepare.js";
import type { Context } from "../../plugin/context.js";

/** Installs containerd and Kubernetes. A machine that has joined is left to update, which takes turns. */
export default async function configure(ctx: Context): Promise<void> {
  const place = await placeOf(ctx);
  if (!place.member.joined) await withLock(place.cluster, () => prepareInOrder(place));
}
