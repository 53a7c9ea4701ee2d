import { saveState } from "../../plugin/adopt/saved-state.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { joinedMasters } from "../../plugin/cluster/record.js";
import type { Context } from "../../plugin/context.js";
import { messageOf } from "../../plugin/errors.js";
import { isHeld, releaseLock } from "../../plugin/kubernetes/lock.js";
import { shareRecord } from "../../plugin/backup/schedule.js";

/** Ends a workflow on the embedded engine: saves the state in the cluster, and releases the lock. */
export default async function finish(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  if (isHeld(cluster) && joinedMasters(cluster.record).length > 0) {
    const { inputs } = ctx.inputs;
    // Without the copy, another operator's state is rebuilt from the machines and the API alone.
    await saveState(cluster, (typeof inputs === "string" && inputs) || undefined).catch((error: unknown) =>
      ctx.logger.warn(`The state was not saved in the cluster: ${messageOf(error).split("\n")[0]}`),
    );
    await shareRecord(cluster);
  }
  await releaseLock(cluster);
  if (Object.keys(cluster.record.turns).length > 0) await cluster.change((record) => void (record.turns = {}));
}
