/** Keeps track of which machines a restore has finished. */
import { type Cluster, type ClusterNode, findClusterNode, note } from "../cluster/cluster.js";
import type { RestorePlan } from "../cluster/record.js";
import type { Context } from "../context.js";
import { KubewrightError } from "../errors.js";
import { withLock } from "../kubernetes/lock.js";
import { verifyHealed } from "../verify/dns.js";
import { cannotFence, fenceReturnedMasters } from "./old-masters.js";
import { syncEndpoint } from "../kubeadm/cluster-endpoint.js";
import { startBackups } from "../backup/schedule.js";

/** This instance's node and the plan, or `undefined` if the restore has nothing left to do there. */
export async function pendingRestore(ctx: Context): Promise<{ node: ClusterNode; plan: RestorePlan } | undefined> {
  if (ctx.inputs.plan === true) return undefined;
  const node = await findClusterNode(ctx);
  const plan = node?.cluster.record.restore;
  if (node && plan?.execution === ctx.executionId)
    return plan.pending.includes(node.hostId) ? { node, plan } : undefined;
  throw new KubewrightError({
    code: "restore-unplanned",
    message: `${ctx.instance.id} is no part of a restore that this execution has checked.`,
    advice: "Run the restore workflow again, on all nodes.",
  });
}

export function markDone(cluster: Cluster, list: "toClear" | "pending", hostId: string): Promise<void> {
  return cluster.change(({ restore }) => {
    if (restore) restore[list] = restore[list].filter((other) => other !== hostId);
  });
}

/** Marks this machine as done. The last one first verifies all nodes, so that a resume repeats a failed verification. */
export async function finishRestore(node: ClusterNode, plan: RestorePlan): Promise<void> {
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
  await withLock(cluster, async () => {
    await syncEndpoint(cluster);
    await verifyHealed(cluster, restored);
    await startBackups(cluster);
  });
  await markDone(cluster, "pending", hostId);
}
