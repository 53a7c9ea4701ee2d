import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { upgradeNode } from "../../plugin/upkeep/upgrade.js";

/** Upgrades this node in its turn: kubeadm, then a drain, then the kubelet. */
export default async function upgrade(ctx: Context): Promise<void> {
  await upgradeNode(await clusterNodeOf(ctx));
}
