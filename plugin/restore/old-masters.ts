/** Masters that a restore leaves behind. If they run, they serve the old data and claim the virtual IP. */
import { allFinished } from "../async/wait.js";
import { compactTime } from "../backup/archive.js";
import type { Cluster } from "../cluster/cluster.js";
import { type ClusterRecord, type Member, membersOf, type RestorePlan } from "../cluster/record.js";
import { ENDPOINTS } from "../endpoints/endpoints.js";
import { keepData, keptFolder, stopControlPlane } from "../kubeadm/etcd-data.js";
import { JOINED } from "../kubeadm/membership.js";
import { killContainers } from "../kubeadm/reset.js";
import { withLock } from "../kubernetes/lock.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { isNodeOf } from "./assignments.js";
import { type Inspection, inspectUnlisted } from "./inspect.js";

/**
 * Whether a new deployment makes a second cluster from the backup, as in a drill. It then shares neither a machine
 * nor its endpoint with the first, so the first cluster's masters must not be fenced.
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

export function isMasterOf(id: string, inspection: Inspection | undefined): boolean {
  return isNodeOf(id, inspection) && inspection?.marker?.role === "master";
}

/** Stops a master, also across reboots, and deletes nothing. keepalived gives up the virtual IP as it stops. */
const fenceScript: Script = sh`${lines(ENDPOINTS.map(({ cleanUp }) => cleanUp?.stop))}
systemctl disable -q --now kubelet
${stopControlPlane}
${killContainers}`;

/** Masters that were gone at the restore and had no spare. They stay members, and heal joins them anew. */
function vacantMasters({ restore, machines }: ClusterRecord): string[] {
  const vacant = restore?.vacant.flatMap((hostId) => machines[hostId] ?? []) ?? [];
  return vacant.filter(({ role, joined }) => role === "master" && !joined).map(({ address }) => address);
}

export async function fenceMaster(cluster: Cluster, address: string): Promise<void> {
  const { record, ctx } = cluster;
  const rejoins = vacantMasters(record).includes(address) ? record.restore : undefined;
  // With the file that marks a finished join removed, heal resets the machine and joins it again.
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
  const inspections = await inspectUnlisted(cluster, addresses);
  // A vacant master may have joined since the restore, before the record says so. Then it must not be fenced.
  const mustGo = (address: string, { isFenced, membership, joinedAt }: Inspection): boolean =>
    replaced.includes(address) ? !isFenced : membership === "member" && isBefore(joinedAt, record.restore!);
  return {
    running: [...inspections].flatMap(([address, found]) =>
      isMasterOf(record.id, found) && mustGo(address, found) ? address : [],
    ),
    unreachable: addresses.filter((address) => !inspections.has(address)),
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

const isBefore = (seconds: number, { id }: RestorePlan): boolean => compactTime(new Date(seconds * 1000)) < id;
