/** The plan of a restore, which the Cluster's operation writes into the record and the others carry out. */
import { type Cluster, findClusterNode, type ClusterNode } from "../cluster/cluster.js";
import type { Context } from "../context.js";
import { KubewrightError } from "../errors.js";
import type { RestorePlan } from "../cluster/record.js";

/** A restore's id starts with its time in this form, which sorts. */
export const compactTime = (time: Date): string => time.toISOString().replace(/[-:]|\.\d+/g, "");

export const isBefore = (seconds: number, { id }: RestorePlan): boolean => compactTime(new Date(seconds * 1000)) < id;

/** Nothing, if this instance has no part in the restore, or has done it. */
export async function partIn(ctx: Context): Promise<{ node: ClusterNode; plan: RestorePlan } | undefined> {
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

export function tick(cluster: Cluster, list: "toClear" | "pending", hostId: string): Promise<void> {
  return cluster.change(({ restore }) => {
    if (restore) restore[list] = restore[list].filter((other) => other !== hostId);
  });
}
