import type { StatusReport } from "../../plugin/report.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { statusOf } from "../../plugin/health/status.js";

/** Reports on every machine, etcd and the certificates. It changes nothing. */
export default async function status(ctx: Context): Promise<StatusReport> {
  return statusOf(await clusterOf(ctx));
}
