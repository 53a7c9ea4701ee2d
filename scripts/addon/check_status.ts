import { addonOf } from "../../plugin/addons/addon-node.js";
import { checkPresent } from "../../plugin/kubernetes/applied/drift.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";

/** Fails if one of the add-on's objects is missing, or its release is not deployed. */
export default async function checkStatus(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  await checkPresent(cluster, await addonOf(cluster));
}
