/**
 * The machines of a scale-out that a Cloudify Manager has rolled back. It drops the new instances without uninstalling
 * them. The bridge notes which those are, and the record still has their machines.
 */
import type { Cluster, Place } from "./cluster.js";
import { leave, prepareToLeave } from "./leave.js";
import { withLock } from "./lock.js";
import { inTurn } from "./turns.js";
import { unclaim } from "./unclaim.js";
import { allFinished } from "./wait.js";

export async function abandonedPlaces(cluster: Cluster): Promise<Place[]> {
  const { bridge } = (await cluster.ctx.readTarget(cluster.instanceId)) as { bridge?: { abandoned?: string[] } };
  return (bridge?.abandoned ?? []).flatMap((id) => cluster.place(id) ?? []);
}

export async function isAbandoned({ cluster, hostId }: Place): Promise<boolean> {
  return (await abandonedPlaces(cluster)).some((place) => place.hostId === hostId);
}

async function remove(place: Place): Promise<void> {
  place.cluster.ctx.logger.info(`Removing ${place.member.address}, which a failed scale-out has left behind`);
  await prepareToLeave(place);
  await leave(place);
  await unclaim(place);
}

/** Takes them all out of the cluster, and makes them spares again. */
export async function removeAbandoned(cluster: Cluster): Promise<void> {
  if ((await abandonedPlaces(cluster)).length === 0) return;
  async function removeAll(): Promise<void> {
    // The join that failed must not halt the masters that now leave.
    await cluster.change(({ turns }) => void delete turns.masters?.failed);
    const places = await abandonedPlaces(cluster);
    await allFinished(places.filter(({ member }) => member.role === "worker").map(remove));
    for (const place of places.filter(({ member }) => member.role === "master")) await remove(place);
  }
  await withLock(cluster, () => inTurn(cluster, "abandoned", removeAll, { independent: true }));
}
