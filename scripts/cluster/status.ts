import type { StatusReport } from "../../plugin/report.js";
import { readReleases } from "../../plugin/addons/releases.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { statusOf } from "../../plugin/health/status.js";

const POD_MAX_AGE_SECONDS = 300;

/** Reports on every machine, etcd, the certificates and the Helm releases. It tries a pod on each node, and changes nothing else. */
export default async function status(ctx: Context): Promise<StatusReport> {
  const cluster = await clusterOf(ctx);
  const options = { withPods: ctx.inputs.pods !== false };
  const [report, releases] = await Promise.all([
    statusOf(cluster, POD_MAX_AGE_SECONDS, options),
    readReleases(cluster),
  ]);
  if (!releases) return report;
  // Pods come and go, as when a node is drained, so a release that only lacks some is still healthy.
  return { ...report, releases, healthy: report.healthy && releases.every(({ status }) => status === "deployed") };
}
