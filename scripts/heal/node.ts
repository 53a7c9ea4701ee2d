import { type ClusterNode, clusterNodeOf, note } from "../../plugin/cluster/cluster.js";
import { inTurn } from "../../plugin/cluster/turns.js";
import type { Context } from "../../plugin/context.js";
import { unhealthy } from "../../plugin/health/check.js";
import { awaitEndpoint } from "../../plugin/health/endpoint.js";
import { isBroken } from "../../plugin/health/judge.js";
import { finishHeal, rejoin } from "../../plugin/health/rejoin.js";
import { recovers, restartHelps } from "../../plugin/health/restart.js";
import { reviveControlPlane } from "../../plugin/health/revive.js";
import { diagnose, diagnoseWithPod } from "../../plugin/health/status.js";
import { checkMayLeave } from "../../plugin/kubeadm/forget.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { nodeOf } from "../../plugin/kubernetes/nodes.js";

/**
 * Repairs a Master or Worker by the least drastic step that works: a restart, or else a reset and a new join. Masters
 * go one at a time. A worker takes a turn only for a reset that would end pods.
 */
export function healNode(node: ClusterNode): Promise<void> {
  if (node.member.role === "worker") return repair(node);
  return oneAtATime(node, "masters", (haltOthers) => repair(node, haltOthers));
}

async function repair(node: ClusterNode, haltMasters?: () => void): Promise<void> {
  const { cluster, member } = node;
  const { executionId, retryNumber } = cluster.ctx;
  let diagnosis = await diagnose(node);
  if (diagnosis.nodes === "unknown" && member.role === "master") {
    await reviveControlPlane(cluster);
    diagnosis = await diagnose(node);
  }
  const { state, reason, health, nodes } = diagnosis;
  if (state === "maintenance") return;
  if ("unreachable" in health || nodes === "unknown")
    throw unhealthy(`Nothing was changed: ${reason}.`, member.address);
  // A Node that was deleted registers again without its labels.
  const isNewNode = member.rejoining !== undefined || (Array.isArray(nodes) && !nodeOf(nodes, member));
  const intact = member.joined && health.membership === "member";
  await withLock(cluster, async () => {
    if (intact && !isBroken(diagnosis)) {
      // Its Node is Ready, so pods that cannot start have a cause on the machine that a reset would leave there.
      if (isBroken(await diagnoseWithPod(node))) await restartHelps(node, health);
      return finishHeal(node, { isNewNode });
    }
    const restarted = retryNumber > 0 && member.restartFailed === executionId;
    if (intact && !restarted && (await restartHelps(node, health))) return finishHeal(node, { isNewNode });
    if (health.hasPods) await note(node, { restartFailed: executionId });
    await checkMayLeave(node);
    const { wasAway } = await awaitEndpoint(node);
    if (wasAway && intact && (await recovers(node))) return finishHeal(node, { isNewNode });
    if (haltMasters || !health.hasPods) return rejoin(node, health, haltMasters);
    return oneAtATime(node, "resets", (haltOthers) => rejoin(node, health, haltOthers));
  });
}

/** Runs the work in the named turn. A failure stops the waiting machines only if `haltOthers` has been called. */
function oneAtATime(
  { cluster }: ClusterNode,
  turn: string,
  work: (haltOthers: () => void) => Promise<void>,
): Promise<void> {
  let halts = false;
  return inTurn(cluster, turn, () => work(() => (halts = true)), { independent: () => !halts });
}

export default async (ctx: Context): Promise<void> => healNode(await clusterNodeOf(ctx));
