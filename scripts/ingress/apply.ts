import { publishAddresses } from "../../plugin/addons/addresses.js";
import { awaitController, closeIngressPorts, ingressIsInUse, ingressOf } from "../../plugin/addons/ingress.js";
import { openedIn, openIngressPorts } from "../../plugin/addons/ingress.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { applySet } from "../../plugin/kubernetes/applied/apply.js";
import { isTakingOver, withLock } from "../../plugin/kubernetes/lock.js";
import { importBundledImages } from "../../plugin/update/bundled-images.js";

/** Runs the pool's ingress controller and opens its ports, or takes both away. */
export default async function apply(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const ingress = ingressOf(cluster);
  if (!ingressIsInUse(cluster, ingress)) return ctx.logger.info("Ingress is off, so nothing is applied.");
  // An adopt removes nothing. The next update names what would go.
  if (isTakingOver(cluster) && ingress.objects.length === 0) return;
  await withLock(cluster, async () => {
    const enabled = ingress.objects.length > 0;
    const wasRunning = openedIn(cluster, ingress) === ingress.pool;
    if (!enabled || !wasRunning) await closeIngressPorts(cluster, ingress);
    if (!enabled) return applySet(cluster, ingress);
    try {
      await importBundledImages(cluster);
      await openIngressPorts(cluster, ingress);
      await applySet(cluster, ingress);
      await publishAddresses(cluster);
      await awaitController(cluster, ingress);
    } catch (error) {
      // A change that fails leaves the ports of a running controller open, because its other pods still serve.
      if (!wasRunning && !cluster.ctx.signal.aborted) await closeIngressPorts(cluster, ingress);
      throw error;
    }
  });
}
