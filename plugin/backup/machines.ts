/** What a restore does on each Host, Master and Worker. Any of it can be repeated. */
import { note, type ClusterNode } from "../cluster/cluster.js";
import { withLock } from "../kubernetes/lock.js";
import { findNode } from "../kubernetes/nodes.js";
import { prepareMachine } from "../lifecycle/prepare.js";
import { awaitKubelet, startNode } from "../lifecycle/service.js";
import { inTurn } from "../cluster/turns.js";
import { Retry } from "../errors.js";
import { verifyHealed } from "../health/dns.js";
import { publishMaster } from "../kubeadm/admin.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { join } from "../kubeadm/join.js";
import { resetNode } from "../kubeadm/reset.js";
import { runKubeadm } from "../kubeadm/run.js";
import { attachToNetwork } from "../networks/setup.js";
import { apiUrl } from "../settings/ranges.js";
import { sh } from "../ssh/shell.js";
import { keepData } from "../kubeadm/etcd-data.js";
import { cannotFence, fenceReturnedMasters } from "./old-masters.js";
import { tick } from "./restoration.js";
import { seedCluster } from "./seed.js";
import type { RestorePlan } from "../cluster/record.js";

export async function restoreHost(node: ClusterNode, plan: RestorePlan): Promise<void> {
  const { cluster, hostId, member, host } = node;
  await cluster.ctx.updateTarget(hostId, (properties) => void (properties.ip = member.address));
  if (plan.toClear.includes(hostId)) {
    await runKubeadm(node, "keep the replaced data", sh`${keepData(plan)}; rm -rf "$data/member"`);
    await resetNode(host);
    await tick(cluster, "toClear", hostId);
  }
  if (plan.rebuild.includes(hostId)) await prepareMachine(node);
}

/** The machine that finishes last verifies them all. It stays pending until then, so that a resume verifies again. */
async function finishPart(node: ClusterNode, plan: RestorePlan): Promise<void> {
  const { cluster, hostId, member } = node;
  if (member.rejoining) await note(node, { rejoining: undefined });
  const isLast = await cluster.change(({ restore }) => {
    if (!restore || restore.pending.every((other) => other === hostId)) return true;
    restore.pending = restore.pending.filter((other) => other !== hostId);
    return false;
  });
  if (!isLast) return;
  for (const address of await fenceReturnedMasters(cluster)) cluster.ctx.logger.warn(cannotFence(address));
  const restored = cluster.nodes().filter((other) => !plan.vacant.includes(other.hostId));
  // The restored data may have cluster DNS on machines that are gone.
  await withLock(cluster, () => verifyHealed(cluster, restored));
  await tick(cluster, "pending", hostId);
}

export async function restoreMaster(node: ClusterNode, plan: RestorePlan): Promise<void> {
  const { cluster, hostId } = node;
  if (!plan.seeded) {
    if (hostId !== plan.seed) throw new Retry("Waiting for the first master to serve the restored data");
    // Otherwise the endpoint could lead to the old data and the new by turns.
    if (plan.toClear.length > 0) throw new Retry("Waiting for the old control plane to stop");
    await seedCluster(node, plan);
  }
  await withLock(cluster, async () => {
    if (hostId !== plan.seed) {
      await inTurn(cluster, "masters", async () => {
        await join(node);
        await awaitControlPlane(node);
        await publishMaster(node);
      });
    }
    await startNode(node);
  });
  await finishPart(node, plan);
}

/** A restarted kubelet forgets what it had read of the replaced data. */
async function repointKubelet(node: ClusterNode): Promise<void> {
  const { host, port } = node.cluster.record.endpoint!;
  const script = sh`sed -i ${`s#^\\( *server:\\) .*#\\1 ${apiUrl(host, port)}#`} /etc/kubernetes/kubelet.conf
    systemctl start containerd; systemctl restart kubelet`;
  await node.host.run("restart the kubelet", script);
  await attachToNetwork(node);
  await awaitKubelet(node, 300);
}

export async function restoreWorker(node: ClusterNode, plan: RestorePlan): Promise<void> {
  const { cluster, hostId } = node;
  if (!plan.seeded) throw new Retry("Waiting for the first master to serve the restored data");
  await withLock(cluster, async () => {
    if (plan.rebuild.includes(hostId)) await join(node);
    else if (await findNode(node)) await repointKubelet(node);
    else await join(node, { again: true });
    await startNode(node);
  });
  await finishPart(node, plan);
}
