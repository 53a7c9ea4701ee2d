import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import { giveUpTurns } from "../../plugin/cluster/turns.js";
import type { Context } from "../../plugin/context.js";
import { unhealthy } from "../../plugin/health/check.js";
import { diagnoseWithPod } from "../../plugin/health/status.js";

/** Unhealthy when the node is blocked. One that waits or is under maintenance is left alone. */
export default async function checkStatus(ctx: Context): Promise<string> {
  const node = await clusterNodeOf(ctx);
  await giveUpTurns(node.cluster);
  const { state, reason } = await diagnoseWithPod(node);
  if (state === "blocked") throw unhealthy(reason, node.member.address);
  return reason ? `${state}: ${reason}` : state;
}
