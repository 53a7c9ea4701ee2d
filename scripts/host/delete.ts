import { isAbandoned, removeAbandoned } from "../../plugin/lifecycle/abandoned.js";
import { findClusterNode } from "../../plugin/cluster/cluster.js";
import { mayRemove } from "../../plugin/lifecycle/removal.js";
import { unclaim } from "../../plugin/lifecycle/unclaim.js";
import type { Context } from "../../plugin/context.js";

/** Gives the machine back to the spares. A dead one is set aside until it is reclaimed. */
export default async function remove(ctx: Context): Promise<void> {
  const node = mayRemove(ctx) && (await findClusterNode(ctx));
  if (!node) return;
  await ((await isAbandoned(node)) ? removeAbandoned(node.cluster) : unclaim(node));
}
