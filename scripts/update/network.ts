import { clusterOf } from "../../plugin/cluster/cluster.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import type { Context } from "../../plugin/context.js";
import { networkSteps } from "../../plugin/update/network.js";
import { applySteps } from "../../plugin/update/drift.js";
import { importBundledImages } from "../../plugin/update/bundled-images.js";

/** Applies the pod network, kube-proxy and CoreDNS again where they differ, and waits for their pods. */
export default async function update(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  await withLock(cluster, async () => {
    await importBundledImages(cluster);
    await applySteps(await networkSteps(cluster));
  });
}
