import { clusterOf } from "../../plugin/cluster/cluster.js";
import { printJson } from "../../plugin/cluster/control.js";
import type { Context } from "../../plugin/context.js";
import { checkInCluster } from "../../plugin/health/check.js";
import { networkObjects } from "../../plugin/network/network.js";
import { sh } from "../../plugin/ssh/shell.js";

/** Unhealthy when one of the network's objects is missing. */
export default async function checkStatus(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const items = await networkObjects(cluster);
  if (items.length === 0) return;
  await checkInCluster(
    cluster,
    "the network",
    sh`${printJson({ apiVersion: "v1", kind: "List", items })} | kubectl get -o name -f -`,
  );
}
