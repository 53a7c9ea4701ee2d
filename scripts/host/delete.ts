import { isAbandoned, removeAbandoned } from "../../plugin/lifecycle/abandoned.js";
import { findClusterNode } from "../../plugin/cluster/cluster.js";
import { mayRemove } from "../../plugin/lifecycle/removal.js";
import { adjustToDeparture, releaseMachine } from "../../plugin/lifecycle/unclaim.js";
import type { Context } from "../../plugin/context.js";

/** Gives the machine back to the spares. A dead one is set aside until it is reclaimed. */
export default async function remove(ctx: Context): Promise<void> {
  const node = mayRemove(ctx) && (await findClusterNode(ctx));
  if (!node) return;
  if (await isAbandoned(node)) return removeAbandoned(node.cluster);
  await releaseMachine(node);
  await adjustToDeparture(node);
}
