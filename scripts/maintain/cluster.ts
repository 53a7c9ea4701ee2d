import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { beginMaintenance } from "../../plugin/upkeep/maintain.js";

/** Checks that machines can be taken down in turn, and says which will be. */
export default async function maintain(ctx: Context): Promise<void> {
  await beginMaintenance(await clusterOf(ctx));
}
