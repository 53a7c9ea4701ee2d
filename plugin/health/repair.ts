/** Repairs a Master or Worker by the least drastic step that works: restart, else reset and rejoin. */
import { note, type ClusterNode } from "../cluster/cluster.js";
import { hasControl, unlessApiDown } from "../kubernetes/kubectl.js";
import { drain } from "../kubernetes/drain.js";
import { labelsAndTaintsSetByHand } from "../kubernetes/labels.js";
import { withLock } from "../kubernetes/lock.js";
import { findNode, type KubeNode, nodeOf } from "../kubernetes/nodes.js";
import { spreadDns } from "../kubernetes/readiness.js";
import { drainAsKubelet } from "../kubernetes/self-drain.js";
import { startNode } from "../lifecycle/service.js";
import { joinTicket } from "../kubeadm/ticket.js";
import { inTurn } from "../cluster/turns.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { publishMaster } from "../kubeadm/admin.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { join } from "../kubeadm/join.js";
import { lacksNetworkObjects, unhealthy } from "./check.js";
import { verifyHealed } from "./dns.js";
import { awaitEndpoint } from "./endpoint.js";
import { isBroken } from "./judge.js";
import type { Seen } from "./look.js";
import { checkMayReset, nameLostPods, quoteKubelet } from "./reset-guard.js";
import { recovers, restartHelps } from "./restart.js";
import { reviveControlPlane } from "./revive.js";
import { examine, examineWithPod } from "./status.js";
import { checkMayLeave } from "../kubeadm/forget.js";

/** Labels the node if it has a new Node, and proves that it works. */
async function finish(node: ClusterNode, { isNewNode }: { isNewNode: boolean }): Promise<void> {
  const { cluster, member } = node;
  if (isNewNode) await startNode(node);
  if (!(await recovers(node))) {
    const { reason } = await examine(node);
    throw unhealthy(`It is still broken: ${reason}.${await quoteKubelet(node)}`, member.address);
  }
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

/** `haltOthers` is called at the reset. A refusal before it leaves the other machines to their repairs. */
async function rejoin(node: ClusterNode, { hasPods }: Seen, haltOthers?: () => void): Promise<void> {
  const { cluster, member } = node;
  // No pod is moved for a join that could not begin.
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
  // What fails this rejoin could fail theirs, after their reset.
  haltOthers?.();
  await join(node, { again: member.joined });
  if (member.role === "master") {
    await awaitControlPlane(node);
    await publishMaster(node);
  }
  await finish(node, { isNewNode: true });
}

/** Runs the work in the named turn. The machines that wait for it are left alone once `haltOthers` has been called. */
function oneAtATime(
  { cluster }: ClusterNode,
  turn: string,
  work: (haltOthers: () => void) => Promise<void>,
): Promise<void> {
  let halts = false;
  return inTurn(cluster, turn, () => work(() => (halts = true)), { independent: () => !halts });
}

/** A master comes with its turn. A worker takes one only for a reset that would end pods. */
async function repair(node: ClusterNode, haltMasters?: () => void): Promise<void> {
  const { cluster, member } = node;
  const { executionId, retryNumber } = cluster.ctx;
  let found = await examine(node);
  if (found.nodes === "unknown" && member.role === "master") {
    await reviveControlPlane(cluster);
    found = await examine(node);
  }
  const { state, reason, look, nodes } = found;
  if (state === "maintenance") return;
  if ("silence" in look || nodes === "unknown") throw unhealthy(`Nothing was changed: ${reason}.`, member.address);
  // A Node that was deleted registers again without its labels.
  const isNewNode = member.rejoining !== undefined || (Array.isArray(nodes) && !nodeOf(nodes, member));
  const intact = member.joined && look.membership === "member";
  await withLock(cluster, async () => {
    if (intact && !isBroken(found)) {
      // Its Node is Ready, so pods that cannot start have a cause on the machine that a reset would leave there.
      if (isBroken(await examineWithPod(node))) await restartHelps(node, look);
      return finish(node, { isNewNode });
    }
    const restarted = retryNumber > 0 && member.restartFailed === executionId;
    if (intact && !restarted && (await restartHelps(node, look))) return finish(node, { isNewNode });
    if (look.hasPods) await note(node, { restartFailed: executionId });
    await checkMayLeave(node);
    const { wasAway } = await awaitEndpoint(node);
    if (wasAway && intact && (await recovers(node))) return finish(node, { isNewNode });
    if (haltMasters || !look.hasPods) return rejoin(node, look, haltMasters);
    return oneAtATime(node, "resets", (haltOthers) => rejoin(node, look, haltOthers));
  });
}

export function healNode(node: ClusterNode): Promise<void> {
  if (node.member.role === "worker") return repair(node);
  return oneAtATime(node, "masters", (haltOthers) => repair(node, haltOthers));
}
