import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { checkInCluster } from "../../plugin/health/check.js";
import { sh } from "../../plugin/ssh/shell.js";
import { canBeReady } from "../../plugin/kubernetes/readiness.js";

/** Unhealthy when no pod serves cluster DNS. */
export default async function checkStatus(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  if (!cluster.settings.dns_enabled || !canBeReady(cluster)) return;
  await checkInCluster(
    cluster,
    "cluster DNS",
    sh`kubectl -n kube-system wait deployment/coredns --for condition=Available --timeout 5s`,
  );
}
