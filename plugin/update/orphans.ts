/** Add-ons and ingress controllers that the cluster has and the blueprint has dropped, in a state that never had their nodes. */
import { withoutAddon } from "../addons/addon-node.js";
import { closeIngressPorts, ingressOf } from "../addons/ingress.js";
import type { Cluster } from "../cluster/cluster.js";
import { applySet } from "../kubernetes/applied/apply.js";
import { planSet } from "../kubernetes/applied/drift.js";
import { flag } from "../settings/values.js";
import type { Step } from "./drift.js";
import { apiAnswers } from "./turn.js";

export async function orphanSteps(cluster: Cluster): Promise<Step[]> {
  const { ctx, record } = cluster;
  if (flag.safeParse(ctx.parameters.skip_uninstall).data) return [];
  const owned = (await ctx.deployment()).nodes.flatMap((node) => {
    if (node.typeHierarchy.includes("cloudify.nodes.kubeadm.Addon")) return withoutAddon(node).id;
    return node.typeHierarchy.includes("cloudify.nodes.kubeadm.Ingress") ? ingressOf(cluster, node).id : [];
  });
  const orphans = (record.appliedSets ?? []).filter((id) => /^(addons?|ingress)-/.test(id) && !owned.includes(id));
  // An engine that cannot ask must not delete users' objects, and would find the same drift for ever.
  const removable = orphans.filter((id) => ctx.asksFirst || id.startsWith("ingress-"));
  if (removable.length === 0 || !(await apiAnswers(cluster))) return [];
  return Promise.all(
    removable.map(async (id) => {
      const set = { id, objects: [], pool: "", ours: id.startsWith("ingress-") };
      const { changes, losses } = await planSet(cluster, set);
      const apply = async (): Promise<void> => {
        await closeIngressPorts(cluster, set);
        await applySet(cluster, set);
      };
      return { changes: [`remove ${id}`, ...changes], losses, apply };
    }),
  );
}
