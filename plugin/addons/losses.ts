import type { Cluster } from "../cluster/cluster.js";
import { withoutAddon } from "./addon-node.js";
import { planSet } from "../kubernetes/applied/drift.js";
import { ingressOf } from "./ingress.js";

/** The objects that are deleted from a cluster that stays, when these instances go. */
export async function addonLosses(cluster: Cluster, instanceIds: string[]): Promise<string[]> {
  const { nodes, instances } = await cluster.ctx.deployment();
  const going = new Set(instances.filter(({ id }) => instanceIds.includes(id)).map(({ nodeId }) => nodeId));
  const sets = nodes
    .filter(({ id }) => going.has(id))
    .flatMap((node) => {
      if (node.typeHierarchy.includes("cloudify.nodes.kubeadm.Addon")) return withoutAddon(node);
      if (!node.typeHierarchy.includes("cloudify.nodes.kubeadm.Ingress")) return [];
      return { ...ingressOf(cluster, node), objects: [] };
    });
  const plans = await Promise.all(sets.map((set) => planSet(cluster, set)));
  return plans.flatMap(({ losses }) => losses);
}
