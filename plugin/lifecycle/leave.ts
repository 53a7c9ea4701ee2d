/** How a machine leaves the cluster, in uninstall and in scale. */
import { KubewrightError } from "../errors.js";
import { readMembership } from "../kubeadm/membership.js";
import { resetNode } from "../kubeadm/reset.js";
import { note, type ClusterNode } from "../cluster/cluster.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { findNode, isReady, lastHeartbeat } from "../kubernetes/nodes.js";
import { drainNode, stopNode } from "./service.js";
import { inTurn } from "../cluster/turns.js";
import { pollFor } from "../async/wait.js";
import { checkMayLeave, forget, resetMaster } from "../kubeadm/forget.js";
import { refuseVolumeLoss } from "../kubernetes/local-volumes.js";

/** Whether the whole cluster is being uninstalled. Then no node is drained, and no Node or etcd member is removed. */
export function clusterGoes({ cluster }: ClusterNode): boolean {
  return cluster.ctx.workflow === "uninstall" && !cluster.settings.existing;
}

/**
 * For a machine that does not answer SSH. Returns once the cluster sees it as down too, which takes most of a minute.
 * It refuses a machine that the cluster still hears from, because that one would go on running pods.
 */
export async function awaitDeath(node: ClusterNode, sshFault: string): Promise<void> {
  const { cluster, member } = node;
  if (await hasControl(cluster)) {
    const kubeNode = await findNode(node);
    if (!kubeNode || !isReady(kubeNode)) return;
    cluster.ctx.logger.info(
      `${member.address} does not answer. Waiting to see whether the cluster still hears from it`,
    );
    const before = await lastHeartbeat(cluster, kubeNode);
    const seen = await pollFor(cluster.ctx.signal, 240, async () => {
      if (!isReady(await findNode(node))) return "down";
      return (await lastHeartbeat(cluster, kubeNode)) !== before && "alive";
    });
    if (seen === "down") return;
  }
  throw new KubewrightError({
    code: "unreachable-but-ready",
    host: member.address,
    message: `SSH fails (${sshFault}), but the cluster is not known to see the machine as down. It was not given up.`,
    advice: "Mend the way to it, or power it off, then run the command again.",
  });
}

async function isDead(node: ClusterNode): Promise<boolean> {
  const sshFault = await node.host.probe();
  if (sshFault) await awaitDeath(node, sshFault);
  return sshFault !== undefined;
}

/** Checks that the node may leave, and drains it. `start` undoes this. */
export async function prepareToLeave(node: ClusterNode): Promise<void> {
  const { member } = node;
  if (clusterGoes(node) || !member.joined) return;
  await checkMayLeave(node);
  // An engine that asks first has named them, and the user has agreed.
  if (!node.cluster.ctx.asksFirst) await refuseVolumeLoss(node, "Move the data and delete those claims, or set force.");
  if (await isDead(node)) return;
  await readMembership(node);
  // A master's kubelet runs until its turn comes: those that leave later must keep their control planes up.
  if (member.role === "master") await drainNode(node);
  else await stopNode(node, { drainFirst: true });
}

/** Resets the machine. Reading its membership first refuses one that has become another cluster's. */
export async function resetMember(node: ClusterNode): Promise<void> {
  await readMembership(node);
  await resetNode(node.host);
  if (clusterGoes(node)) await note(node, { joined: false });
}

/** The reset comes first, because a running kubelet would register its Node again. */
export async function removeWorker(node: ClusterNode): Promise<void> {
  if (!(await isDead(node))) await resetMember(node);
  await forget(node);
}

/** Masters leave one at a time. The etcd member goes before the reset, while it can still vote for that. */
export function removeMaster(node: ClusterNode): Promise<void> {
  return inTurn(node.cluster, "masters", async () => {
    const dead = await isDead(node);
    if (!dead) await readMembership(node);
    await forget(node);
    if (!dead) await resetMaster(node);
  });
}
