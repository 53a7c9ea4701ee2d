/** Repairs a Master or Worker by the least drastic step that works: restart, else reset and rejoin. */
import { note, type Place } from "../cluster/cluster.js";
import { hasControl, unlessApiDown } from "../cluster/control.js";
import { drain } from "../cluster/drain.js";
import { marksSetByHand } from "../cluster/labels.js";
import { withLock } from "../cluster/lock.js";
import { findNode, type KubeNode, nodeOf } from "../cluster/nodes.js";
import { spreadDns } from "../cluster/readiness.js";
import { drainAsKubelet } from "../cluster/self-drain.js";
import { startNode } from "../cluster/service.js";
import { joinTicket } from "../cluster/ticket.js";
import { inTurn } from "../cluster/turns.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { publishMaster } from "../kubeadm/admin.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { checkMayLeave, join } from "../kubeadm/join.js";
import { lacksNetworkObjects, unhealthy } from "./check.js";
import { verifyHealed } from "./dns.js";
import { awaitEndpoint } from "./endpoint.js";
import { isBroken } from "./judge.js";
import type { Seen } from "./look.js";
import { checkMayReset, nameLostPods, quoteKubelet } from "./reset-guard.js";
import { recovers, restartHelps } from "./restart.js";
import { reviveControlPlane } from "./revive.js";
import { examine, examineWithPod } from "./status.js";

/** Labels the node if it has a new Node, and proves that it works. */
async function finish(place: Place, { isNewNode }: { isNewNode: boolean }): Promise<void> {
  const { cluster, member } = place;
  if (isNewNode) await startNode(place);
  if (!(await recovers(place))) {
    const { reason } = await examine(place);
    throw unhealthy(`It is still broken: ${reason}.${await quoteKubelet(place)}`, member.address);
  }
  if (isNewNode && cluster.settings.dns_enabled && !cluster.settings.existing) await spreadDns(cluster);
  // The Network is healed after the masters, and verifies them then.
  const networkFollows = member.role === "master" && !cluster.ctx.parameters.node_instance_id;
  if (!networkFollows || !(await lacksNetworkObjects(cluster))) await verifyHealed(cluster, [place]);
  if (member.rejoining ?? member.restartFailed) await note(place, { rejoining: undefined, restartFailed: undefined });
}

/** The kubelet is taken to be down, since a restart did not help. */
async function drainForReset(place: Place, node?: KubeNode): Promise<void> {
  if (node) return drain(place, node, { kubeletDown: true });
  // Without a kubeconfig it takes the kubelet's own credentials, which may be what is broken.
  if (!(await hasControl(place.cluster))) await unlessApiDown(drainAsKubelet(place, { kubeletDown: true }));
}

/** `haltOthers` is called at the reset. A refusal before it leaves the other machines to their repairs. */
async function rejoin(place: Place, { hasPods }: Seen, haltOthers?: () => void): Promise<void> {
  const { cluster, member } = place;
  // No pod is moved for a join that could not begin.
  await joinTicket(cluster);
  const node = (await hasControl(cluster)) ? await findNode(place) : undefined;
  const earlier = member.rejoining;
  try {
    if (hasPods) await checkMayReset(place);
    await note(place, { rejoining: marksSetByHand(node, earlier) });
    await (hasPods ? drainForReset(place, node) : nameLostPods(place));
  } catch (error) {
    await note(place, { rejoining: earlier });
    if (isKubewrightError(error, "shared-fault")) haltOthers?.();
    if (!isKubewrightError(error, "drain-blocked")) throw error;
    const advice = `It was not reset. To pass over the budget: kubewright heal ${member.address} --force`;
    throw new KubewrightError({ ...error.problem, advice });
  }
  // What fails this rejoin could fail theirs, after their reset.
  haltOthers?.();
  await join(place, { again: member.joined });
  if (member.role === "master") {
    await awaitControlPlane(place);
    await publishMaster(place);
  }
  await finish(place, { isNewNode: true });
}

/** Runs the work in the named turn. The machines that wait for it are left alone once `haltOthers` has been called. */
function oneAtATime({ cluster }: Place, turn: string, work: (haltOthers: () => void) => Promise<void>): Promise<void> {
  let halts = false;
  return inTurn(cluster, turn, () => work(() => (halts = true)), { independent: () => !halts });
}

/** A master comes with its turn. A worker takes one only for a reset that would end pods. */
async function repair(place: Place, haltMasters?: () => void): Promise<void> {
  const { cluster, member } = place;
  const { executionId, retryNumber } = cluster.ctx;
  let found = await examine(place);
  if (found.nodes === "unknown" && member.role === "master") {
    await reviveControlPlane(cluster);
    found = await examine(place);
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
      if (isBroken(await examineWithPod(place))) await restartHelps(place, look);
      return finish(place, { isNewNode });
    }
    const restarted = retryNumber > 0 && member.restartFailed === executionId;
    if (intact && !restarted && (await restartHelps(place, look))) return finish(place, { isNewNode });
    if (look.hasPods) await note(place, { restartFailed: executionId });
    await checkMayLeave(place);
    const { wasAway } = await awaitEndpoint(place);
    if (wasAway && intact && (await recovers(place))) return finish(place, { isNewNode });
    if (haltMasters || !look.hasPods) return rejoin(place, look, haltMasters);
    return oneAtATime(place, "resets", (haltOthers) => rejoin(place, look, haltOthers));
  });
}

export function healNode(place: Place): Promise<void> {
  if (place.member.role === "worker") return repair(place);
  return oneAtATime(place, "masters", (haltOthers) => repair(place, haltOthers));
}
