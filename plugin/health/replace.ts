/** Gives a Host a spare, or its own machine after that was rebuilt. */
import type { ClusterNode } from "../cluster/cluster.js";
import { inTurn } from "../cluster/turns.js";
import { KubewrightError } from "../errors.js";
import { checkClaims, sparesOf, supplySpareAdvice } from "../lifecycle/assign.js";
import type { Machine } from "../settings/machine.js";

/** Gives the Host another machine, or the same one rebuilt. `beforeSwap` runs once that machine has passed its checks. */
export async function swapIn(
  node: ClusterNode,
  machine: Machine,
  beforeSwap?: () => Promise<void>,
): Promise<ClusterNode> {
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

/** Claims a spare for this Host, and sets its machine aside. Returns the new node, which is not yet prepared. */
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

/** Takes the masters' turn, because etcd's membership may change by only one member at a time. */
export function oneMasterAtATime<T>({ cluster, member }: ClusterNode, work: () => Promise<T>): Promise<T> {
  return member.role === "master" ? inTurn(cluster, "masters", work, { independent: true }) : work();
}
