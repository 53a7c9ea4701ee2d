import { beginRestore } from "../../plugin/backup/begin.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";

/** Verifies the source, checks all machines, and says what becomes of each. */
export default async function restore(ctx: Context): Promise<void> {
  await beginRestore(await clusterOf(ctx));
}
