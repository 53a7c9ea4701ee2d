import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { beginUpgrade } from "../../plugin/upkeep/upgrade.js";

/** Checks the skew and the cluster's health, and takes a snapshot. */
export default async function upgrade(ctx: Context): Promise<void> {
  await beginUpgrade(await clusterOf(ctx));
}
