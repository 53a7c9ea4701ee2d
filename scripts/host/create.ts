import { removeAbandoned } from "../../plugin/lifecycle/abandoned.js";
import { assignMachines } from "../../plugin/lifecycle/assign.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { inTurn } from "../../plugin/cluster/turns.js";
import type { Context } from "../../plugin/context.js";

/** Claims a machine. In a scale, the first new Host checks and claims for all of them. */
export default async function create(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  if (!cluster.node(ctx.instance.id)) {
    await removeAbandoned(cluster);
    await withLock(cluster, () => inTurn(cluster, "claim", () => assignMachines(cluster)));
  }
  const address = cluster.record.machines[ctx.instance.id]?.address;
  await ctx.updateTarget(ctx.instance.id, (properties) => void (properties.ip = address));
}
