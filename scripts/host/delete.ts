import { findPlace } from "../../plugin/cluster/cluster.js";
import { hasControl } from "../../plugin/cluster/control.js";
import { syncFence } from "../../plugin/cluster/fence.js";
import { clusterGoes } from "../../plugin/cluster/leave.js";
import { withLock } from "../../plugin/cluster/lock.js";
import { hostSpec } from "../../plugin/cluster/spec.js";
import type { Context } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { releaseHost } from "../../plugin/host/release.js";
import { markMasters, pruneMemberSets } from "../../plugin/update/members.js";

/** Gives the machine back to the spares. A dead one is set aside until it is reclaimed. */
export default async function remove(ctx: Context): Promise<void> {
  const place = await findPlace(ctx);
  if (!place) return;
  const { cluster, hostId, member, pool, host } = place;
  if (member.joined) {
    throw new KubewrightError({
      code: "still-joined",
      host: member.address,
      message: "Its node could not be removed, so the machine stays claimed.",
      advice: "Mend the earlier failure and run the command again.",
    });
  }
  const dead = !clusterGoes(place) && (await host.probe()) !== undefined;
  await withLock(cluster, async () => dead || releaseHost(host, hostSpec(cluster, pool)));
  await cluster.change((record) => {
    delete record.machines[hostId];
    if (dead) record.replaced.push(member);
  });
  if (clusterGoes(place) || !(await hasControl(cluster))) return;
  if (dead) await syncFence(cluster);
  await pruneMemberSets(cluster);
  if (cluster.places("worker").length === 0) await markMasters(cluster);
}
