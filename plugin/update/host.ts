/** Drift and update of a Host: containerd, the kernel, the firewall and GPUs. */
import { applySet } from "../addons/apply.js";
import { gpuSet } from "../addons/gpu.js";
import { note, type Place } from "../cluster/cluster.js";
import { hasControl } from "../cluster/control.js";
import { applyMarks } from "../cluster/labels.js";
import { hostSpec } from "../cluster/spec.js";
import { isKubewrightError } from "../errors.js";
import { configureHost, hostDrift } from "../host/drift.js";
import { type Step, stepIf } from "./drift.js";
import { canUpdate } from "./turn.js";

export async function hostSteps(place: Place): Promise<Step[]> {
  const { cluster, member, pool, host } = place;
  if (member.adopted || !(await canUpdate(place))) return [];
  const spec = hostSpec(cluster, pool);
  const { changes, gpus } = await hostDrift(cluster.ctx, host, spec).catch((error: unknown) => {
    if (!isKubewrightError(error, "software-missing")) throw error;
    cluster.ctx.logger.error(error.message);
    return { changes: [], gpus: member.gpus };
  });
  const news = gpus === member.gpus ? [] : [`report ${gpus} GPU(s) in place of ${member.gpus}`];
  return [
    ...stepIf(changes, () => configureHost(cluster.ctx, host, spec)),
    ...stepIf(news, async () => {
      const inCluster = member.joined && (await hasControl(cluster));
      if (inCluster) await applyMarks({ ...place, member: { ...member, gpus } });
      await note(place, { gpus });
      if (inCluster) await applySet(cluster, gpuSet(cluster));
    }),
  ];
}
