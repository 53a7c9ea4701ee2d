import { findOldMasters } from "../../plugin/restore/old-masters.js";
import { abandonedNodes } from "../../plugin/lifecycle/abandoned.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { unhealthy } from "../../plugin/health/check.js";
import { readNodes } from "../../plugin/health/status.js";

/** Unhealthy when no API server answers, or when a machine takes part that should not. */
export default async function checkStatus(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  if ((await readNodes(cluster)) === "unknown") throw unhealthy("No API server answers.");
  const { running } = await findOldMasters(cluster);
  if (running.length > 0) throw unhealthy(`The old master ${running.join(", ")} has come back, and is not fenced.`);
  const left = (await abandonedNodes(cluster)).map(({ member }) => member.address);
  if (left.length > 0) throw unhealthy(`A failed scale-out has left ${left.join(", ")} behind.`);
}
