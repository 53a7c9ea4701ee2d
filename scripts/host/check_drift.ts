import { findClusterNode } from "../../plugin/cluster/cluster.js";
import type { Context, Drift } from "../../plugin/context.js";
import { changesOf, driftOf } from "../../plugin/update/drift.js";
import { hostSteps } from "../../plugin/update/host.js";

/** Finds how containerd, the kernel, the firewall and the GPUs differ from what they should be. */
export default async function checkDrift(ctx: Context): Promise<Drift | undefined> {
  const node = await findClusterNode(ctx);
  return node && driftOf(changesOf(await hostSteps(node)), node.member.address);
}
