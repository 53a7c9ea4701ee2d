import { KubewrightError } from "../errors.js";
import { releaseHost } from "../host/release.js";
import { markMasters, pruneMemberSets } from "./member-sets.js";
import type { ClusterNode } from "../cluster/cluster.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { syncFence } from "../kubernetes/fence.js";
import { clusterGoes } from "./leave.js";
import { releaseLock, withLock } from "../kubernetes/lock.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { reclaimCommand } from "./assign.js";

/** Gives a machine that has left the cluster back to the spares. A dead one is set aside until it is reclaimed. */
export async function releaseMachine(node: ClusterNode): Promise<void> {
  const { cluster, hostId, member, pool, host } = node;
  if (member.joined) {
    throw new KubewrightError({
      code: "still-joined",
      host: member.address,
      message: "Its node could not be removed, so the machine stays claimed.",
      advice: "Mend the earlier failure and run the command again.",
    });
  }
  // In a cluster that was made elsewhere, the lock is released through one of our workers, and this may be the last.
  if (cluster.settings.existing && cluster.nodes().every((each) => !each.member.joined)) await releaseLock(cluster);
  const dead = !clusterGoes(node) && (await host.probe()) !== undefined;
  await withLock(cluster, async () => dead || releaseHost(host, hostSpec(cluster, pool)));
  await cluster.change((record) => {
    delete record.machines[hostId];
    if (dead) record.replaced.push(member);
  });
  if (!dead) return;
  const cure = `Once it is back, wipe it and make it a spare again: ${reclaimCommand(cluster, [member.address])}`;
  cluster.ctx.logger.warn(`${member.address} does not answer, so it was set aside. ${cure}`);
}

/** Brings the cluster in step once a machine has been released: the fence, add-ons, and the masters' taint. */
export async function adjustToDeparture(node: ClusterNode): Promise<void> {
  const { cluster, member } = node;
  if (clusterGoes(node) || !(await hasControl(cluster))) return;
  // In a cluster that was made elsewhere, only a worker's kubectl can reach the API.
  if (cluster.nodes().length === 0) return;
  if (cluster.record.replaced.some(({ address }) => address === member.address)) await syncFence(cluster);
  await pruneMemberSets(cluster);
  if (cluster.nodes("worker").length === 0) await markMasters(cluster);
}
