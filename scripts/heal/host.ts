import { allFinished } from "../../plugin/async/wait.js";
import { type ClusterNode, clusterNodeOf, note } from "../../plugin/cluster/cluster.js";
import { inTurn } from "../../plugin/cluster/turns.js";
import type { Context } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { nameLostPods } from "../../plugin/health/reset-guard.js";
import { diagnose } from "../../plugin/health/status.js";
import { checkMayLeave, forget } from "../../plugin/kubeadm/forget.js";
import { syncFence } from "../../plugin/kubernetes/fence.js";
import { hasControl } from "../../plugin/kubernetes/kubectl.js";
import { labelsAndTaintsSetByHand } from "../../plugin/kubernetes/labels.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { findNode } from "../../plugin/kubernetes/nodes.js";
import { checkClaims, sparesOf, supplySpareAdvice } from "../../plugin/lifecycle/assign.js";
import { awaitDeath } from "../../plugin/lifecycle/leave.js";
import { imageTiming, prepareMachine } from "../../plugin/lifecycle/prepare.js";
import type { Machine } from "../../plugin/settings/machine.js";
import { sh } from "../../plugin/ssh/shell.js";
import { isBalanced } from "../../plugin/endpoints/endpoints.js";
import { syncEndpoint } from "../../plugin/kubeadm/cluster-endpoint.js";
import { lostInHeal, refuseVolumeLoss } from "../../plugin/kubernetes/local-volumes.js";

/** Starts the runtime, prepares a rebuilt machine again, or replaces a dead one with a spare. */
export default async function heal(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  const { cluster, member, host } = node;
  const { state, health } = await diagnose(node);
  if (state === "maintenance") return;
  if ("unreachable" in health) return replace(node, health.unreachable);
  if (health.prepared) {
    if (!health.stopped.includes("containerd")) return;
    const start = sh`systemctl reset-failed containerd; systemctl enable -q --now containerd`;
    await withLock(cluster, async () => {
      if ((await host.attempt("start containerd", start)).code !== 0) await prepareMachine(node);
    });
  } else if (health.membership !== "outside") {
    await withLock(cluster, () => prepareMachine(node));
  } else {
    await checkMayLeave(node);
    await refuseVolumeLoss(node, `Put their folders back on the machine, or ${acceptLoss(node)}`, lostInHeal);
    await withLock(cluster, async () => {
      const machine = cluster.machine(member.address);
      const kubeNode = (await hasControl(cluster)) ? await findNode(node) : undefined;
      await nameLostPods(node);
      await note(node, { rejoining: labelsAndTaintsSetByHand(kubeNode, member.rejoining) });
      await prepareMachine(await oneMasterAtATime(node, () => swapIn(node, machine, () => forget(node))));
    });
  }
}

const acceptLoss = ({ member }: ClusterNode): string => `accept the loss: kubewright heal ${member.address} --force`;

async function replace(node: ClusterNode, unreachable: string): Promise<void> {
  const { cluster, member } = node;
  await checkMayLeave(node);
  await awaitDeath(node, unreachable);
  await nameLostPods(node);
  await withLock(cluster, async () => {
    const next = await oneMasterAtATime(node, async () => {
      // The secrets must name a master that answers, also if there is no spare.
      if (member.role === "master" && isBalanced(cluster)) await syncEndpoint(cluster, { repairing: true });
      return swapInSpare(node, async () => {
        await refuseVolumeLoss(node, `Bring the machine back, or ${acceptLoss(node)}`);
        await forget(node);
      });
    });
    cluster.ctx.logger.info(`Replacing ${member.address} with the spare ${next.member.address}`);
    const fenced = (await hasControl(cluster)) ? [syncFence(cluster)] : [];
    await allFinished([...fenced, prepareMachine(next, imageTiming(next))]);
  });
}

/** Takes the masters' turn, because etcd's membership may change by only one member at a time. */
function oneMasterAtATime<T>({ cluster, member }: ClusterNode, work: () => Promise<T>): Promise<T> {
  return member.role === "master" ? inTurn(cluster, "masters", work, { independent: true }) : work();
}

/** Claims a spare for this Host, and sets its machine aside. Returns the new node, which is not yet prepared. */
function swapInSpare(node: ClusterNode, beforeSwap?: () => Promise<void>): Promise<ClusterNode> {
  const { cluster, member, pool } = node;
  const claim = (): Promise<ClusterNode> => {
    const [spare] = sparesOf(cluster, pool);
    if (spare) return swapIn(node, spare, beforeSwap);
    const id = cluster.ctx.deploymentId;
    throw new KubewrightError({
      code: "no-spare",
      host: member.address,
      message: `This machine is gone, and the pool ${pool.name} has no spare.`,
      advice: [
        supplySpareAdvice(cluster, pool),
        `Or rebuild the machine, then run: kubewright trust ${member.address} -d ${id} && kubewright heal -d ${id}`,
      ].join("\n"),
    });
  };
  return inTurn(cluster, "claim", claim, { independent: true });
}

/** Gives the Host another machine, or the same one rebuilt. `beforeSwap` runs once that machine has passed its checks. */
async function swapIn(node: ClusterNode, machine: Machine, beforeSwap?: () => Promise<void>): Promise<ClusterNode> {
  const { cluster, hostId, member, pool } = node;
  const checked = await checkClaims(cluster, [{ hostId, pool, machine }]);
  await beforeSwap?.();
  await cluster.change((record) => {
    Object.assign(record.machines, checked);
    if (machine.address !== member.address) record.replaced.push({ ...member, joined: false, rejoining: undefined });
    else if (member.rejoining) record.machines[hostId]!.rejoining = member.rejoining;
  });
  return cluster.node(hostId)!;
}
