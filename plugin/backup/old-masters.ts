/** Masters that a restore leaves behind. If they run, they serve the old data and claim the virtual IP. */
import type { Cluster } from "../cluster/cluster.js";
import { withLock } from "../kubernetes/lock.js";
import { type ClusterRecord, type Member, membersOf } from "../cluster/record.js";
import { allFinished } from "../async/wait.js";
import { JOINED } from "../kubeadm/membership.js";
import { killContainers } from "../kubeadm/reset.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { isNodeOf } from "./casting.js";
import { keepData, keptFolder, stopControlPlane } from "../kubeadm/etcd-data.js";
import { isBefore } from "./restoration.js";
import { type Sighting, sightStrangers } from "./sighting.js";
import { ENDPOINTS } from "../endpoints/endpoints.js";

/**
 * Whether a new deployment makes a second cluster from the backup, as in a drill. It then shares neither a machine
 * nor its endpoint with the first, whose masters are none of its business.
 */
export function isSeparateCopy({ record, requested, pools }: Cluster, saved: ClusterRecord): boolean {
  const listed = pools.flatMap(({ machines }) => machines.map(({ address }) => address));
  const sharesMachine = membersOf(saved).some(({ address }) => listed.includes(address));
  const sharesEndpoint = (["virtual_ip", "control_plane_endpoint"] as const).some(
    (key) => requested[key] !== "" && requested[key] === saved.frozen?.[key],
  );
  return !record.initialised && !sharesMachine && !sharesEndpoint;
}

export function mastersIn(record: ClusterRecord): Member[] {
  return [...membersOf(record), ...record.replaced].filter(({ role }) => role === "master");
}

export function isMasterOf(id: string, sighting: Sighting | undefined): boolean {
  return isNodeOf(id, sighting) && sighting?.marker?.role === "master";
}

/** Lasts through a reboot, and deletes nothing. keepalived gives up the virtual IP as it stops. */
const fenceScript: Script = sh`${lines(ENDPOINTS.map(({ cleanUp }) => cleanUp?.stop))}
systemctl disable -q --now kubelet
${stopControlPlane}
${killContainers}`;

/** A master that was gone at the restore and had no spare keeps its place, and heal joins it anew. */
function vacantMasters({ restore, machines }: ClusterRecord): string[] {
  const vacant = restore?.vacant.flatMap((hostId) => machines[hostId] ?? []) ?? [];
  return vacant.filter(({ role, joined }) => role === "master" && !joined).map(({ address }) => address);
}

export async function fenceMaster(cluster: Cluster, address: string): Promise<void> {
  const { record, ctx } = cluster;
  const rejoins = vacantMasters(record).includes(address) ? record.restore : undefined;
  // Without its mark of a finished join, heal resets it, and does not take it for a member.
  const script = lines([fenceScript, rejoins && sh`${keepData(rejoins)}; rm -f ${JOINED}`]);
  await cluster.host(address).run("fence the old master", script);
  const kept = rejoins ? `Its data is kept in ${keptFolder(rejoins)}` : "It keeps its data until it is reclaimed";
  ctx.logger.info(`Fenced the old master ${address}. ${kept}.`);
}

/** The addresses of the old masters that have come back and must be fenced, and of those that cannot be reached. */
export async function findOldMasters(cluster: Cluster): Promise<{ running: string[]; unreachable: string[] }> {
  const { record } = cluster;
  const replaced = record.replaced
    .filter(({ role, address }) => role === "master" && !membersOf(record).some((member) => member.address === address))
    .map(({ address }) => address);
  const addresses = [...replaced, ...vacantMasters(record)];
  const sightings = await sightStrangers(cluster, addresses);
  // A vacant place may have been filled since, by a join that the record has yet to note.
  const mustGo = (address: string, { isFenced, membership, joinedAt }: Sighting): boolean =>
    replaced.includes(address) ? !isFenced : membership === "member" && isBefore(joinedAt, record.restore!);
  return {
    running: [...sightings].flatMap(([address, seen]) =>
      isMasterOf(record.id, seen) && mustGo(address, seen) ? address : [],
    ),
    unreachable: addresses.filter((address) => !sightings.has(address)),
  };
}

/** Fences the old masters that have come back. Returns the addresses of those that cannot be reached. */
export async function fenceReturnedMasters(cluster: Cluster): Promise<string[]> {
  const { running, unreachable } = await findOldMasters(cluster);
  if (running.length > 0)
    await withLock(cluster, () => allFinished(running.map((address) => fenceMaster(cluster, address))));
  return unreachable;
}

export function cannotFence(address: string): string {
  return (
    `The old master ${address} cannot be reached, so it cannot be fenced. If it runs or comes back, it may serve ` +
    "the old data and claim the cluster's address. Make sure that it is off, and run heal if it returns."
  );
}
