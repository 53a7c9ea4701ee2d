import { findClusterNode } from "../../plugin/cluster/cluster.js";
import type { Context, Drift } from "../../plugin/context.js";
import { driftOf } from "../../plugin/update/drift.js";
import { nodeDrift } from "../../plugin/update/node.js";

/** Finds how this worker's labels, taints, files and services differ from the inputs. */
export default async function checkDrift(ctx: Context): Promise<Drift | undefined> {
  const node = await findClusterNode(ctx);
  return node && driftOf(await nodeDrift(node), node.member.address);
}
