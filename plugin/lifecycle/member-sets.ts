/** What the cluster has because of the machines that are in it. Install, scale, heal and update all keep it in step. */
import { publishAddresses } from "../addons/addresses.js";
import { applySet, isInUse } from "../kubernetes/applied/apply.js";
import type { AppliedSet } from "../kubernetes/applied/inventory.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { applyLabelsAndTaints } from "../kubernetes/labels.js";
import { viewerSet, writeUserKubeconfigs } from "../kubeadm/user-kubeconfig.js";
import { applyAutomaticAddons, automaticSets } from "../addons/addons.js";
import { knownMachinesSet } from "../kubeadm/approver.js";
import { certifyKubelet, publishKnownMachines } from "../kubeadm/serving-certificates.js";

export const memberSets = (cluster: Cluster): AppliedSet[] => [
  ...automaticSets(cluster),
  viewerSet(cluster),
  knownMachinesSet(cluster),
];

/** For a node that has started. */
export async function equipNode(node: ClusterNode): Promise<void> {
  const { cluster, member, pool } = node;
  await pruneMemberSets(cluster);
  await certifyKubelet(node);
  if (member.gpus > 0) await applyAutomaticAddons(cluster);
  if (!pool.settings.userKubeconfig) return;
  await applySet(cluster, viewerSet(cluster));
  await writeUserKubeconfigs(node);
}

/** For a machine that has left. */
export async function pruneMemberSets(cluster: Cluster): Promise<void> {
  for (const set of memberSets(cluster)) {
    if (set.objects.length === 0 && isInUse(cluster, set)) await applySet(cluster, set);
  }
  await publishKnownMachines(cluster);
  // Workers that are added to another deployment's cluster may join a pool that has an ingress controller.
  const { settings, record } = cluster;
  if (settings.existing || Object.keys(record.ingressPools ?? {}).length > 0) await publishAddresses(cluster);
}

/** Masters run workloads only while there is no worker. */
export async function markMasters(cluster: Cluster): Promise<void> {
  await Promise.all(
    cluster
      .nodes("master")
      .filter(({ member }) => member.joined)
      .map(applyLabelsAndTaints),
  );
}
