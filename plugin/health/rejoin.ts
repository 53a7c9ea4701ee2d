/** The last steps of a node's heal: the reset with a new join, and the proof that the node works. */
import { note, type ClusterNode } from "../cluster/cluster.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { publishMaster } from "../kubeadm/admin.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { join } from "../kubeadm/join.js";
import { joinTicket } from "../kubeadm/ticket.js";
import { drain } from "../kubernetes/drain.js";
import { hasControl, unlessApiDown } from "../kubernetes/kubectl.js";
import { labelsAndTaintsSetByHand } from "../kubernetes/labels.js";
import { findNode, type KubeNode } from "../kubernetes/nodes.js";
import { spreadDns } from "../kubernetes/readiness.js";
import { drainAsKubelet } from "../kubernetes/self-drain.js";
import { startNode } from "../lifecycle/service.js";
import { verifyHealed } from "../verify/dns.js";
import { lacksNetworkObjects, unhealthy } from "./check.js";
import type { MachineHealth } from "./machine-health.js";
import { checkMayReset, nameLostPods, quoteKubelet } from "./reset-guard.js";
import { recovers } from "./restart.js";
import { diagnose } from "./status.js";
import { certifyKubelet } from "../kubeadm/serving-certificates.js";

/** Labels the node if it has a new Node, and proves that it works. */
export async function finishHeal(node: ClusterNode, { isNewNode }: { isNewNode: boolean }): Promise<void> {
  const { cluster, member } = node;
  if (isNewNode) await startNode(node);
  if (!(await recovers(node))) {
    const { reason } = await diagnose(node);
    throw unhealthy(`It is still broken: ${reason}.${await quoteKubelet(node)}`, member.address);
  }
  // Its certificate may have expired while it was down.
  if (!isNewNode) await certifyKubelet(node);
  if (isNewNode && cluster.settings.dns_enabled && !cluster.settings.existing) await spreadDns(cluster);
  // The Network is healed after the masters, and verifies them then.
  const networkFollows = member.role === "master" && !cluster.ctx.parameters.node_instance_id;
  if (!networkFollows || !(await lacksNetworkObjects(cluster))) await verifyHealed(cluster, [node]);
  if (member.rejoining ?? member.restartFailed) await note(node, { rejoining: undefined, restartFailed: undefined });
}

/** The kubelet is taken to be down, since a restart did not help. */
async function drainForReset(node: ClusterNode, kubeNode?: KubeNode): Promise<void> {
  if (kubeNode) return drain(node, kubeNode, { kubeletDown: true });
  // Without a kubeconfig it takes the kubelet's own credentials, which may be what is broken.
  if (!(await hasControl(node.cluster))) await unlessApiDown(drainAsKubelet(node, { kubeletDown: true }));
}

/** Drains, resets and joins the node. `haltOthers` is called before the reset, so an earlier refusal stops no other repair. */
export async function rejoin(node: ClusterNode, { hasPods }: MachineHealth, haltOthers?: () => void): Promise<void> {
  const { cluster, member } = node;
  // The join credentials come first, so that no pod is evicted for a join that cannot begin.
  await joinTicket(cluster);
  const kubeNode = (await hasControl(cluster)) ? await findNode(node) : undefined;
  const earlier = member.rejoining;
  try {
    if (hasPods) await checkMayReset(node);
    await note(node, { rejoining: labelsAndTaintsSetByHand(kubeNode, earlier) });
    await (hasPods ? drainForReset(node, kubeNode) : nameLostPods(node));
  } catch (error) {
    await note(node, { rejoining: earlier });
    if (isKubewrightError(error, "shared-fault")) haltOthers?.();
    if (!isKubewrightError(error, "drain-blocked")) throw error;
    const advice = `It was not reset. To pass over the budget: kubewright heal ${member.address} --force`;
    throw new KubewrightError({ ...error.problem, advice });
  }
  // If this join fails, the other machines' joins may fail too, so they must not be reset.
  haltOthers?.();
  await join(node, { again: member.joined });
  if (member.role === "master") {
    await awaitControlPlane(node);
    await publishMaster(node);
  }
  await finishHeal(node, { isNewNode: true });
}
