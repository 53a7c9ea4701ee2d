import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import { giveUpTurns } from "../../plugin/cluster/turns.js";
import type { Context } from "../../plugin/context.js";
import { unhealthy } from "../../plugin/health/check.js";
import { readHealth } from "../../plugin/health/machine-health.js";
import { diagnose } from "../../plugin/health/status.js";

/** Unhealthy when the machine is gone, rebuilt, or without its runtime, unless it is under maintenance. */
export default async function checkStatus(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  await giveUpTurns(node.cluster);
  const health = await readHealth(node);
  if (!("unreachable" in health) && health.prepared && !health.stopped.includes("containerd")) return;
  const { state, reason } = await diagnose(node);
  if (state === "blocked") throw unhealthy(reason, node.member.address);
}
