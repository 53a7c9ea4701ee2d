import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import { giveUpTurns } from "../../plugin/cluster/turns.js";
import type { Context } from "../../plugin/context.js";
import { unhealthy } from "../../plugin/health/check.js";
import { lookAt } from "../../plugin/health/look.js";
import { examine } from "../../plugin/health/status.js";

/** Unhealthy when the machine is gone, rebuilt, or without its runtime, unless it is under maintenance. */
export default async function checkStatus(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  await giveUpTurns(node.cluster);
  const look = await lookAt(node);
  if (!("silence" in look) && look.prepared && !look.stopped.includes("containerd")) return;
  const { state, reason } = await examine(node);
  if (state === "blocked") throw unhealthy(reason, node.member.address);
}
