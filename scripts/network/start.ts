import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { addonsWanted } from "../../plugin/kubeadm/config.js";
import { isTakingOver, withLock } from "../../plugin/kubernetes/lock.js";
import { applyNetwork, attachToNetwork, networkSet } from "../../plugin/networks/setup.js";
import { verifyHealed } from "../../plugin/verify/dns.js";
import { applyProxyOverrides } from "../../plugin/kubeadm/kube-proxy.js";

/** Applies the pod network. */
export default async function start(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  await cluster.change((record) => void (record.addons ??= addonsWanted(cluster)));
  if (isTakingOver(cluster)) return;
  await withLock(cluster, async () => {
    await applyProxyOverrides(cluster);
    await applyNetwork(cluster, await networkSet(cluster));
    await cluster.change((record) => void (record.networkApplied = true));
    await Promise.all(cluster.nodes("master").map(attachToNetwork));
    if (ctx.workflow === "heal") await verifyHealed(cluster, cluster.nodes("master"));
  });
}
