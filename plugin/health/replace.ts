/** Repairs a Host: starts its runtime, prepares a rebuilt machine again, or puts a spare in the place of a dead one. */
import { checkClaims, sparesOf, supplySpareAdvice } from "../cluster/assign.js";
import { note, type Place } from "../cluster/cluster.js";
import { hasControl } from "../cluster/control.js";
import { syncFence } from "../cluster/fence.js";
import { marksSetByHand } from "../cluster/labels.js";
import { awaitDeath } from "../cluster/leave.js";
import { withLock } from "../cluster/lock.js";
import { findNode } from "../cluster/nodes.js";
import { prepareMachine } from "../cluster/prepare.js";
import { inTurn } from "../cluster/turns.js";
import { KubewrightError } from "../errors.js";
import { checkMayLeave, forget } from "../kubeadm/join.js";
import type { Machine } from "../ssh/machine.js";
import { sh } from "../ssh/shell.js";
import { nameLostPods } from "./reset-guard.js";
import { examine } from "./status.js";

/** Gives the Host another machine, or the same one rebuilt. `beforeSwap` runs once that machine has passed its checks. */
async function swapIn(place: Place, machine: Machine, beforeSwap?: () => Promise<void>): Promise<Place> {
  const { cluster, hostId, member, pool } = place;
  const checked = await checkClaims(cluster, [{ hostId, pool, machine }]);
  await beforeSwap?.();
  await cluster.change((record) => {
    Object.assign(record.machines, checked);
    if (machine.address !== member.address) record.replaced.push({ ...member, joined: false, rejoining: undefined });
    else if (member.rejoining) record.machines[hostId]!.rejoining = member.rejoining;
  });
  return cluster.place(hostId)!;
}

/** Claims a spare for this Host, and sets its machine aside. Returns the new place, which is not yet prepared. */
export function swapInSpare(place: Place, beforeSwap?: () => Promise<void>): Promise<Place> {
  const { cluster, member, pool } = place;
  const claim = (): Promise<Place> => {
    const [spare] = sparesOf(cluster, pool);
    if (spare) return swapIn(place, spare, beforeSwap);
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
function oneMasterAtATime<T>({ cluster, member }: Place, work: () => Promise<T>): Promise<T> {
  return member.role === "master" ? inTurn(cluster, "masters", work, { independent: true }) : work();
}

async function replace(place: Place, silence: string): Promise<void> {
  const { cluster, member } = place;
  await checkMayLeave(place);
  await awaitDeath(place, silence);
  await nameLostPods(place);
  await withLock(cluster, async () => {
    const next = await oneMasterAtATime(place, () => swapInSpare(place, () => forget(place)));
    cluster.ctx.logger.info(`Replacing ${member.address} with the spare ${next.member.address}`);
    if (await hasControl(cluster)) await syncFence(cluster);
    await prepareMachine(next);
  });
}

export async function healHost(place: Place): Promise<void> {
  const { cluster, member, host } = place;
  const { state, look } = await examine(place);
  if (state === "maintenance") return;
  if ("silence" in look) return replace(place, look.silence);
  if (look.prepared) {
    if (!look.stopped.includes("containerd")) return;
    const start = sh`systemctl reset-failed containerd; systemctl enable -q --now containerd`;
    await withLock(cluster, async () => {
      if ((await host.attempt("start containerd", start)).code !== 0) await prepareMachine(place);
    });
  } else if (look.membership !== "outside") {
    await withLock(cluster, () => prepareMachine(place));
  } else {
    await checkMayLeave(place);
    await withLock(cluster, async () => {
      const machine = cluster.machine(member.address);
      const node = (await hasControl(cluster)) ? await findNode(place) : undefined;
      await nameLostPods(place);
      await note(place, { rejoining: marksSetByHand(node, member.rejoining) });
      await prepareMachine(await oneMasterAtATime(place, () => swapIn(place, machine, () => forget(place))));
    });
  }
}
