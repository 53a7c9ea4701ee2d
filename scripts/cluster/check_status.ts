import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { unhealthy } from "../../plugin/health/check.js";
import { readNodes } from "../../plugin/health/status.js";

/** Unhealthy when no API server answers. */
export default async function checkStatus(ctx: Context): Promise<void> {
  if ((await readNodes(await clusterOf(ctx))) === "unknown") throw unhealthy("No API server answers.");
}
