import { clusterOf } from "../../plugin/cluster/cluster.js";
import { onMaster } from "../../plugin/cluster/control.js";
import { withLock } from "../../plugin/cluster/lock.js";
import { awaitDns } from "../../plugin/cluster/readiness.js";
import type { Context } from "../../plugin/context.js";
import { sh } from "../../plugin/ssh/shell.js";

/** Runs after the nodes are healed. Starts the DNS pods again only if they do not come back by themselves. */
export default async function heal(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const script = sh`kubectl -n kube-system wait deployment/coredns --for condition=Available --timeout 60s ||
    kubectl -n kube-system delete pods -l k8s-app=kube-dns --wait=false`;
  await withLock(cluster, () => onMaster(cluster, "restart cluster DNS", script));
  await awaitDns(cluster);
}
