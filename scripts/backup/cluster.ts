import { backUp } from "../../plugin/backup/backup.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";

/** Fetches an etcd snapshot and the keys into one encrypted archive, and verifies it. */
export default async function backup(ctx: Context): Promise<{ file: string }> {
  return backUp(await clusterOf(ctx));
}
