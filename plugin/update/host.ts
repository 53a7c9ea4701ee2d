/** Drift and update of a Host: containerd, the kernel, the firewall and GPUs. */
import { note, type ClusterNode } from "../cluster/cluster.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { applyLabelsAndTaints } from "../kubernetes/labels.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { isKubewrightError } from "../errors.js";
import { configureHost, hostDrift } from "../host/drift.js";
import { type Step, stepIf } from "./drift.js";
import { canUpdate } from "./turn.js";
import { applyAutomaticAddons } from "../addons/addons.js";

export async function hostSteps(node: ClusterNode): Promise<Step[]> {
  const { cluster, member, pool, host } = node;
  if (member.adopted || !(await canUpdate(node))) return [];
  const spec = hostSpec(cluster, pool);
  const { changes, gpus } = await hostDrift(cluster.ctx, host, spec).catch((error: unknown) => {
    if (!isKubewrightError(error, "software-missing")) throw error;
    cluster.ctx.logger.error(error.message);
    return { changes: [], gpus: member.gpus };
  });
  const gpuChanges = gpus === member.gpus ? [] : [`report ${gpus} GPU(s) in place of ${member.gpus}`];
  return [
    ...stepIf(changes, () => configureHost(cluster.ctx, host, spec)),
    ...stepIf(gpuChanges, async () => {
      const inCluster = member.joined && (await hasControl(cluster));
      if (inCluster) await applyLabelsAndTaints({ ...node, member: { ...member, gpus } });
      await note(node, { gpus });
      if (inCluster) await applyAutomaticAddons(cluster);
    }),
  ];
}
