/** The plan of a restore, which the Cluster's operation writes into the record and the others carry out. */
import { type Cluster, findClusterNode, type ClusterNode } from "../cluster/cluster.js";
import type { Context } from "../context.js";
import { KubewrightError } from "../errors.js";
import { stateFolder } from "../host/system/files.js";

/** The lists hold Host instances. */
export interface Restoration {
  /** Names the folder of replaced data on each machine, and is the new etcd's cluster token. */
  id: string;
  execution: string;
  source: "archive" | "survivor";
  /** The master that gets the data. The others join it. */
  seed: string;
  seeded: boolean;
  revisionBump: number;
  /** Machines that have yet to be reset. */
  toClear: string[];
  /** Machines that are prepared and joined anew. */
  rebuild: string[];
  /** Their machine is gone, and there is no spare. */
  vacant: string[];
  pending: string[];
  /** Nodes of the restored data that no running machine stands behind. */
  staleNodes: string[];
}

/** A restore's id starts with its time in this form, which sorts. */
export const compactTime = (time: Date): string => time.toISOString().replace(/[-:]|\.\d+/g, "");

export const isBefore = (seconds: number, { id }: Restoration): boolean => compactTime(new Date(seconds * 1000)) < id;

/** Where the seed holds an archive's content until it has been restored. */
export const STAGE = `${stateFolder}/restore`;

export const REPLACED = `${stateFolder}/replaced`;

export const keptFolder = ({ id }: Restoration): string => `${REPLACED}/${id}`;

/** Nothing, if this instance has no part in the restore, or has done it. */
export async function partIn(ctx: Context): Promise<{ node: ClusterNode; plan: Restoration } | undefined> {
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
