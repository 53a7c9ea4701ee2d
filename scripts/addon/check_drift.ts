import { addonOf } from "../../plugin/addons/addon.js";
import { setDrift } from "../../plugin/addons/drift.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context, Drift } from "../../plugin/context.js";
import { driftOf } from "../../plugin/update/drift.js";

/** Finds objects that differ from the manifests. */
export default async function checkDrift(ctx: Context): Promise<Drift | undefined> {
  return driftOf(await setDrift(await clusterOf(ctx), await addonOf(ctx)));
}
