import type { ClusterNode } from "../cluster/cluster.js";
import { verifyNodes } from "./verify.js";

/** By workflow: whether it will start a Ready instance that is in this state. No other workflow starts one. */
const STARTS_READY: Record<string, (state: string) => boolean> = {
  install: (state) => state !== "started",
  start: () => true,
  restart: () => true,
  execute_operation: () => true,
};

/** Verifies a node that has started, unless a Ready node is yet to start: that one verifies all nodes at once. */
export async function verifyStarted(node: ClusterNode): Promise<void> {
  const { cluster, member } = node;
  const { ctx, record } = cluster;
  if (member.role === "master" && !record.networkApplied) return;
  const { nodes, instances } = await ctx.deployment();
  const readyNodes = nodes.filter(({ typeHierarchy }) => typeHierarchy.includes("cloudify.nodes.kubeadm.Ready"));
  const follows = instances.some(
    ({ nodeId, state }) => readyNodes.some(({ id }) => id === nodeId) && STARTS_READY[ctx.workflow]?.(state),
  );
  if (!follows) await verifyNodes(cluster, [node]);
}
