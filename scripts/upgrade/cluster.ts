import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { hasStackedEtcd } from "../../plugin/kubeadm/etcd.js";
import { takeSnapshot } from "../../plugin/kubeadm/snapshot.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { listNodes } from "../../plugin/kubernetes/nodes.js";
import { checkCanDrain, checkFitForUpkeep } from "../../plugin/update/downtime.js";
import { checkSkew, chooseForUpgrade } from "../../plugin/upkeep/skew.js";
import {
  checkServerVersion,
  checkSoftwareAtHand,
  lossesOnNodes,
  upgradeOptions,
  withKubelets,
} from "../../plugin/upkeep/upgrade.js";
import { verifyNodes } from "../../plugin/verify/verify.js";

/** Checks that the upgrade may run, says what it will do, and saves etcd's data first. */
export default async function upgrade(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const { plan, version, stop_after } = upgradeOptions(cluster);
  const { logger } = ctx;
  const { kubernetes_version: running, existing } = cluster.settings;
  checkSkew(running, version);
  await checkCanDrain(cluster);
  const all = withKubelets(cluster, await listNodes(cluster));
  const kubelets = all.flatMap(({ kubelet }) => kubelet ?? []);
  checkSkew(running, version, kubelets);
  if (existing) await checkServerVersion(cluster, version);
  const nodes = chooseForUpgrade(all, version, stop_after);
  if (nodes.length === 0) logger.info(`Nothing to upgrade to ${version}`);
  else await checkFitForUpkeep(cluster);
  await checkSoftwareAtHand(nodes, version);
  for (const loss of await lossesOnNodes(cluster, nodes, version)) logger.warn(loss);
  for (const { member } of nodes) {
    logger.info(`${member.address}: ${plan ? "would" : "will"} upgrade this ${member.role} to ${version}`);
  }
  if (plan) return;
  await withLock(cluster, async () => {
    // A fault that is there already must not stop the upgrade halfway.
    const untouched = nodes.filter(({ member }) => !member.unfinished);
    await verifyNodes(cluster, untouched);
    const [master] = cluster.nodes("master");
    if (master && version !== running && hasStackedEtcd(cluster)) {
      const snapshot = await takeSnapshot(master, `before-${version}`);
      logger.info(`Saved etcd's data as ${snapshot} on ${master.member.address}`);
    }
    const upgrading = { execution: ctx.executionId, hosts: nodes.map(({ hostId }) => hostId) };
    await cluster.change((record) => void (record.upgrading = upgrading));
  });
}
