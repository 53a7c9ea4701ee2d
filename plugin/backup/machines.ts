/** What a restore does on each Host, Master and Worker. Any of it can be repeated. */
import { note, type Place } from "../cluster/cluster.js";
import { withLock } from "../cluster/lock.js";
import { findNode } from "../cluster/nodes.js";
import { prepareMachine } from "../cluster/prepare.js";
import { awaitKubelet, startNode } from "../cluster/service.js";
import { inTurn } from "../cluster/turns.js";
import { Retry } from "../errors.js";
import { verifyHealed } from "../health/dns.js";
import { publishMaster } from "../kubeadm/admin.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { join } from "../kubeadm/join.js";
import { resetNode } from "../kubeadm/reset.js";
import { runKubeadm } from "../kubeadm/run.js";
import { attachToNetwork } from "../network/network.js";
import { apiUrl } from "../settings/ranges.js";
import { sh } from "../ssh/shell.js";
import { keepData } from "./etcd-data.js";
import { cannotFence, fenceReturnedMasters } from "./old-masters.js";
import { type Restoration, tick } from "./restoration.js";
import { seedCluster } from "./seed.js";

export async function restoreHost(place: Place, plan: Restoration): Promise<void> {
  const { cluster, hostId, member, host } = place;
  await cluster.ctx.updateTarget(hostId, (properties) => void (properties.ip = member.address));
  if (plan.toClear.includes(hostId)) {
    await runKubeadm(place, "keep the replaced data", sh`${keepData(plan)}; rm -rf "$data/member"`);
    await resetNode(host);
    await tick(cluster, "toClear", hostId);
  }
  if (plan.rebuild.includes(hostId)) await prepareMachine(place);
}

/** The machine that finishes last verifies them all. It stays pending until then, so that a resume verifies again. */
async function finishPart(place: Place, plan: Restoration): Promise<void> {
  const { cluster, hostId, member } = place;
  if (member.rejoining) await note(place, { rejoining: undefined });
  const isLast = await cluster.change(({ restore }) => {
    if (!restore || restore.pending.every((other) => other === hostId)) return true;
    restore.pending = restore.pending.filter((other) => other !== hostId);
    return false;
  });
  if (!isLast) return;
  for (const address of await fenceReturnedMasters(cluster)) cluster.ctx.logger.warn(cannotFence(address));
  const restored = cluster.places().filter((other) => !plan.vacant.includes(other.hostId));
  // The restored data may have cluster DNS on machines that are gone.
  await withLock(cluster, () => verifyHealed(cluster, restored));
  await tick(cluster, "pending", hostId);
}

export async function restoreMaster(place: Place, plan: Restoration): Promise<void> {
  const { cluster, hostId } = place;
  if (!plan.seeded) {
    if (hostId !== plan.seed) throw new Retry("Waiting for the first master to serve the restored data");
    // Otherwise the endpoint could lead to the old data and the new by turns.
    if (plan.toClear.length > 0) throw new Retry("Waiting for the old control plane to stop");
    await seedCluster(place, plan);
  }
  await withLock(cluster, async () => {
    if (hostId !== plan.seed) {
      await inTurn(cluster, "masters", async () => {
        await join(place);
        await awaitControlPlane(place);
        await publishMaster(place);
      });
    }
    await startNode(place);
  });
  await finishPart(place, plan);
}

/** A restarted kubelet forgets what it had read of the replaced data. */
async function repointKubelet(place: Place): Promise<void> {
  const { host, port } = place.cluster.record.endpoint!;
  const script = sh`sed -i ${`s#^\\( *server:\\) .*#\\1 ${apiUrl(host, port)}#`} /etc/kubernetes/kubelet.conf
    systemctl start containerd; systemctl restart kubelet`;
  await place.host.run("restart the kubelet", script);
  await attachToNetwork(place);
  await awaitKubelet(place, 300);
}

export async function restoreWorker(place: Place, plan: Restoration): Promise<void> {
  const { cluster, hostId } = place;
  if (!plan.seeded) throw new Retry("Waiting for the first master to serve the restored data");
  await withLock(cluster, async () => {
    if (plan.rebuild.includes(hostId)) await join(place);
    else if (await findNode(place)) await repointKubelet(place);
    else await join(place, { again: true });
    await startNode(place);
  });
  await finishPart(place, plan);
}
