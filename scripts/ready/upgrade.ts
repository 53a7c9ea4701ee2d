import { clusterOf } from "../../plugin/cluster/cluster.js";
import { awaitDns } from "../../plugin/cluster/readiness.js";
import { canBeReady } from "../../plugin/cluster/service.js";
import type { Context } from "../../plugin/context.js";
import { upgradeOptions } from "../../plugin/upkeep/upgrade.js";

/** Waits for cluster DNS, which kubeadm has upgraded too. */
export default async function upgrade(ctx: Context): Promise<void> {
const cluster = await clusterOf(ctx);
if (upgradeOptions(cluster).plan) return;
if (cluster.settings.dns_enabled && canBeReady(cluster)) await awaitDns(cluster);
}
