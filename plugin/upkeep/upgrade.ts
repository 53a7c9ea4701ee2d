/** The parameters of an upgrade, and what it would destroy. */
import * as z from "zod";
import { allFinished } from "../async/wait.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { kubeletVersionOf } from "../health/status.js";
import { ASK_ONCE } from "../kubernetes/drain-losses.js";
import { unlessFails } from "../errors.js";
import { type KubeNode, listNodes, nodeOf } from "../kubernetes/nodes.js";
import { parseSettings } from "../settings/parse.js";
import { flag, kubernetesVersion } from "../settings/values.js";
import { checkCanDrain, downtimeLosses } from "../update/downtime.js";
import { editedAddons, editedFiles } from "./edits.js";
import { checkSkew, chooseForUpgrade, STOPS } from "./skew.js";

const schema = z.object({
  plan: flag.default(false),
  version: kubernetesVersion,
  stop_after: z.enum(STOPS, "must be masters or canary").default(""),
});

export function upgradeOptions({ ctx, requested }: Cluster): z.output<typeof schema> {
  return parseSettings(schema, { ...ctx.inputs, version: ctx.inputs.version || requested.kubernetes_version });
}

export const withKubelets = (cluster: Cluster, nodes: KubeNode[]): (ClusterNode & { kubelet?: string })[] =>
  cluster.nodes().map((node) => ({ ...node, kubelet: kubeletVersionOf(nodeOf(nodes, node.member)) }));

export async function lossesOnNodes(cluster: Cluster, nodes: ClusterNode[], version: string): Promise<string[]> {
  const found = await allFinished([
    downtimeLosses(nodes),
    ...nodes.map(editedFiles),
    ...(version === cluster.settings.kubernetes_version ? [] : [editedAddons(cluster)]),
  ]);
  return found.flat();
}

/** What the upgrade's drains destroy, and the edits by hand that kubeadm discards. */
export async function upgradeLosses(cluster: Cluster): Promise<string[]> {
  const { version, stop_after } = upgradeOptions(cluster);
  checkSkew(cluster.settings.kubernetes_version, version);
  await checkCanDrain(cluster);
  const nodes = await unlessFails(listNodes(cluster, ASK_ONCE));
  if (!nodes) return ["No API server answers, so the pods and the edits by hand that would be lost cannot be named."];
  return lossesOnNodes(cluster, chooseForUpgrade(withKubelets(cluster, nodes), version, stop_after), version);
}
