/** Masters that a restore leaves behind. If they run, they serve the old data and claim the virtual IP. */
import type { Cluster } from "../cluster/cluster.js";
import { withLock } from "../cluster/lock.js";
import { type ClusterRecord, type Member, membersOf } from "../cluster/record.js";
import { KEEPALIVED_CONF } from "../kubeadm/node-files.js";
import { killContainers } from "../kubeadm/reset.js";
import { type Script, sh } from "../ssh/shell.js";
import { isNodeOf } from "./casting.js";
import { stopControlPlane } from "./etcd-data.js";
import { type Sighting, sightStrangers } from "./sighting.js";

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
export const fenceScript: Script = sh`if grep -qs 'vrrp_instance kubewright' ${KEEPALIVED_CONF}; then systemctl disable -q --now keepalived; fi
systemctl disable -q --now kubelet
${stopControlPlane}
${killContainers}`;

export async function fenceMaster(cluster: Cluster, address: string): Promise<void> {
  await cluster.host(address).run("fence the old master", fenceScript);
  cluster.ctx.logger.info(`Fenced the old master ${address}. It keeps its data until the reclaim workflow wipes it.`);
}

/** Fences the replaced masters that have come back. Returns the addresses of those that cannot be reached. */
export async function fenceReturnedMasters(cluster: Cluster): Promise<string[]> {
  const { record } = cluster;
  const addresses = record.replaced
    .filter(({ role, address }) => role === "master" && !membersOf(record).some((member) => member.address === address))
    .map(({ address }) => address);
  const sightings = await sightStrangers(cluster, addresses);
  const running = [...sightings].filter(([, seen]) => isMasterOf(record.id, seen) && !seen.isFenced);
  if (running.length > 0)
    await withLock(cluster, () => Promise.all(running.map(([address]) => fenceMaster(cluster, address))));
  return addresses.filter((address) => !sightings.has(address));
}

export function cannotFence(address: string): string {
  return (
    `The old master ${address} cannot be reached, so it cannot be fenced. If it runs or comes back, it may serve ` +
    "the old data and claim the cluster's address. Make sure that it is off, and run heal if it returns."
  );
}
