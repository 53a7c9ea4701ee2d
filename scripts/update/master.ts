import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { applySteps } from "../../plugin/update/drift.js";
import { labelSteps, machineSteps } from "../../plugin/update/node.js";
import { updateInTurn } from "../../plugin/update/turn.js";

/** Brings this node in line with the inputs, and restarts only the services whose configuration has changed. */
export default async function update(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  await withLock(node.cluster, async () => {
    // Labels and taints disturb nothing, so they need no turn.
    if (ctx.retryNumber === 0) await applySteps(await labelSteps(node));
    await updateInTurn(node, machineSteps);
  });
}
