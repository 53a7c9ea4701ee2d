import { closeIngressPorts, ingressIsInUse, ingressOf } from "../../plugin/addons/ingress.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { mayRemove } from "../../plugin/lifecycle/removal.js";
import type { Context } from "../../plugin/context.js";
import { applySet } from "../../plugin/kubernetes/applied/apply.js";

/** Closes the ports. The objects are removed only from a cluster that stays. */
export default async function remove(ctx: Context): Promise<void> {
  if (!mayRemove(ctx)) return;
  const cluster = await clusterOf(ctx);
  const ingress = { ...ingressOf(cluster), objects: [] };
  if (!ingressIsInUse(cluster, ingress)) return;
  await withLock(cluster, async () => {
    await closeIngressPorts(cluster, ingress);
    if (ctx.workflow !== "uninstall" || cluster.settings.existing) await applySet(cluster, ingress);
  });
}
