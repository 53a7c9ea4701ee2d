import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { maintainNode } from "../../plugin/upkeep/maintain.js";

/** Drains this node in its turn, runs the command, reboots if asked, and takes it back into service. */
export default async function maintain(ctx: Context): Promise<void> {
  await maintainNode(await clusterNodeOf(ctx));
}
