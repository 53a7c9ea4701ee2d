import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { updateNode } from "../../plugin/update/node.js";

/** Brings this master in step with the inputs, and restarts in its turn what has really changed. */
export default async function update(ctx: Context): Promise<void> {
  await updateNode(await clusterNodeOf(ctx));
}
