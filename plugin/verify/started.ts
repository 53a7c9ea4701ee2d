import type { ClusterNode } from "../cluster/cluster.js";
import { verifyNodes } from "./verify.js";

/** These start every node again, and then the Ready node, whatever state it is in. */
const RESTARTS = ["start", "restart", "execute_operation"];

/** Verifies a node that has started, unless a Ready node is yet to start: that one verifies all nodes at once. */
export async function verifyStarted(node: ClusterNode): Promise<void> {
  const { cluster, member } = node;
  const { ctx, record } = cluster;
  if (member.role === "master" && !record.networkApplied) return;
  const { nodes, instances } = await ctx.deployment();
  const readyNodes = nodes.filter(({ typeHierarchy }) => typeHierarchy.includes("cloudify.nodes.kubeadm.Ready"));
  const follows = instances.some(
    ({ nodeId, state }) =>
      readyNodes.some(({ id }) => id === nodeId) &&
      (RESTARTS.includes(ctx.workflow) || (ctx.workflow === "install" && state !== "started")),
  );
  if (!follows) await verifyNodes(cluster, [node]);
}
