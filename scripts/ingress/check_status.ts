import { checkIngress, ingressOf } from "../../plugin/addons/ingress.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";

/** Fails unless the controller is ready on every node of its pool. */
export default async function checkStatus(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  await checkIngress(cluster, ingressOf(cluster));
}
