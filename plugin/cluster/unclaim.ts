import { KubewrightError } from "../errors.js";
import { releaseHost } from "../host/release.js";
import { markMasters, pruneMemberSets } from "../update/members.js";
import type { Place } from "./cluster.js";
import { hasControl } from "./control.js";
import { syncFence } from "./fence.js";
import { clusterGoes } from "./leave.js";
import { releaseLock, withLock } from "./lock.js";
import { hostSpec } from "./spec.js";

/** Gives a machine that has left the cluster back to the spares. A dead one is set aside until it is reclaimed. */
export async function unclaim(place: Place): Promise<void> {
  const { cluster, hostId, member, pool, host } = place;
  if (member.joined) {
    throw new KubewrightError({
      code: "still-joined",
      host: member.address,
      message: "Its node could not be removed, so the machine stays claimed.",
      advice: "Mend the earlier failure and run the command again.",
    });
  }
  // In a cluster that was made elsewhere, no machine would be left to give the lock back from when the workflow ends.
  if (cluster.settings.existing && cluster.places().every((each) => !each.member.joined)) await releaseLock(cluster);
  const dead = !clusterGoes(place) && (await host.probe()) !== undefined;
  await withLock(cluster, async () => dead || releaseHost(host, hostSpec(cluster, pool)));
  await cluster.change((record) => {
    delete record.machines[hostId];
    if (dead) record.replaced.push(member);
  });
  if (clusterGoes(place) || !(await hasControl(cluster))) return;
  // In a cluster that was made elsewhere, only a worker's kubectl can reach the API.
  if (cluster.places().length === 0) return;
  if (dead) await syncFence(cluster);
  await pruneMemberSets(cluster);
  if (cluster.places("worker").length === 0) await markMasters(cluster);
}
