import { abandonedPlaces } from "../../plugin/cluster/abandoned.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { unhealthy } from "../../plugin/health/check.js";
import { readNodes } from "../../plugin/health/status.js";

/** Unhealthy when no API server answers, or when a failed scale-out has left machines in the cluster. */
export default async function checkStatus(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  if ((await readNodes(cluster)) === "unknown") throw unhealthy("No API server answers.");
  const left = (await abandonedPlaces(cluster)).map(({ member }) => member.address);
  if (left.length > 0) throw unhealthy(`A failed scale-out has left ${left.join(", ")} behind.`);
}
