import type { StatusReport } from "../../plugin/report.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { statusOf } from "../../plugin/health/status.js";

const POD_MAX_AGE_SECONDS = 300;

/** Reports on every machine, etcd and the certificates. It tries a pod on each node, and changes nothing else. */
export default async function status(ctx: Context): Promise<StatusReport> {
  return statusOf(await clusterOf(ctx), POD_MAX_AGE_SECONDS);
}
