/** Repairs a Host: starts its runtime, prepares a rebuilt machine again, or puts a spare in the place of a dead one. */
import { checkClaims, sparesOf, supplySpareAdvice } from "../lifecycle/assign.js";
import { note, type ClusterNode } from "../cluster/cluster.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { syncFence } from "../kubernetes/fence.js";
import { labelsAndTaintsSetByHand } from "../kubernetes/labels.js";
import { awaitDeath } from "../lifecycle/leave.js";
import { withLock } from "../kubernetes/lock.js";
import { findNode } from "../kubernetes/nodes.js";
import { prepareMachine } from "../lifecycle/prepare.js";
import { inTurn } from "../cluster/turns.js";
import { KubewrightError } from "../errors.js";
import type { Machine } from "../settings/machine.js";
import { sh } from "../ssh/shell.js";
import { nameLostPods } from "./reset-guard.js";
import { examine } from "./status.js";
import { checkMayLeave, forget } from "../kubeadm/forget.js";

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

/** Claims a spare for this Host, and sets its machine aside. Returns the new place, which is not yet prepared. */
export function swapInSpare(node: ClusterNode, beforeSwap?: () => Promise<void>): Promise<ClusterNode> {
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

/** A master's etcd member goes while no other master comes or goes. */
function oneMasterAtATime<T>({ cluster, member }: ClusterNode, work: () => Promise<T>): Promise<T> {
  return member.role === "master" ? inTurn(cluster, "masters", work, { independent: true }) : work();
}

async function replace(node: ClusterNode, silence: string): Promise<void> {
  const { cluster, member } = node;
  await checkMayLeave(node);
  await awaitDeath(node, silence);
  await nameLostPods(node);
  await withLock(cluster, async () => {
    const next = await oneMasterAtATime(node, () => swapInSpare(node, () => forget(node)));
    cluster.ctx.logger.info(`Replacing ${member.address} with the spare ${next.member.address}`);
    if (await hasControl(cluster)) await syncFence(cluster);
    await prepareMachine(next);
  });
}

export async function healHost(node: ClusterNode): Promise<void> {
  const { cluster, member, host } = node;
  const { state, look } = await examine(node);
  if (state === "maintenance") return;
  if ("silence" in look) return replace(node, look.silence);
  if (look.prepared) {
    if (!look.stopped.includes("containerd")) return;
    const start = sh`systemctl reset-failed containerd; systemctl enable -q --now containerd`;
    await withLock(cluster, async () => {
      if ((await host.attempt("start containerd", start)).code !== 0) await prepareMachine(node);
    });
  } else if (look.membership !== "outside") {
    await withLock(cluster, () => prepareMachine(node));
  } else {
    await checkMayLeave(node);
    await withLock(cluster, async () => {
      const machine = cluster.machine(member.address);
      const kubeNode = (await hasControl(cluster)) ? await findNode(node) : undefined;
      await nameLostPods(node);
      await note(node, { rejoining: labelsAndTaintsSetByHand(kubeNode, member.rejoining) });
      await prepareMachine(await oneMasterAtATime(node, () => swapIn(node, machine, () => forget(node))));
    });
  }
}
