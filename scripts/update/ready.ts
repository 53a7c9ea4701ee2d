import { applyServices, hasServices, removeServices } from "../../plugin/addons/services.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { importBundledImages } from "../../plugin/update/bundled-images.js";

/** Removes the cluster services that the inputs have turned off, and applies the others. */
export default async function update(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  if (!hasServices(cluster)) return;
  await withLock(cluster, async () => {
    await importBundledImages(cluster);
    await removeServices(cluster);
    await applyServices(cluster);
  });
}
