import { placeOf } from "../../plugin/cluster/cluster.js";
import { giveUpTurns } from "../../plugin/cluster/turns.js";
import type { Context } from "../../plugin/context.js";
import { unhealthy } from "../../plugin/health/check.js";
import { lookAt } from "../../plugin/health/look.js";
import { examine } from "../../plugin/health/status.js";

/** Unhealthy when the machine is gone, rebuilt, or without its runtime, unless it is under maintenance. */
export default async function checkStatus(ctx: Context): Promise<void> {
  const place = await placeOf(ctx);
  await giveUpTurns(place.cluster);
  const look = await lookAt(place);
  if (!("silence" in look) && look.prepared && !look.stopped.includes("containerd")) return;
  const { state, reason } = await examine(place);
  if (state === "blocked") throw unhealthy(reason, place.member.address);
}
