import { checkServices, hasServices } from "../../plugin/addons/services.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { checkInCluster } from "../../plugin/health/check.js";
import { sh } from "../../plugin/ssh/shell.js";
import { canBeReady } from "../../plugin/kubernetes/readiness.js";
import { apiAnswers } from "../../plugin/update/turn.js";

/** Unhealthy when no pod serves cluster DNS, or a cluster service lacks an object. */
export default async function checkStatus(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  if (hasServices(cluster) && (await apiAnswers(cluster))) await checkServices(cluster);
  if (!cluster.settings.dns_enabled || !canBeReady(cluster)) return;
  await checkInCluster(
    cluster,
    "cluster DNS",
    sh`kubectl -n kube-system wait deployment/coredns --for condition=Available --timeout 5s`,
  );
}
