import { isKubewrightError, KubewrightError } from "../errors.js";
import { checkMachinesListed } from "../update/cluster.js";
import type { Cluster } from "../cluster/cluster.js";
import { isTakingOver } from "../kubernetes/lock.js";

/** A repeated install would go on with a claimed machine that the inputs have dropped. Restore and adopt choose their own. */
export function checkClaimsListed(cluster: Cluster): void {
  if (cluster.record.restore || isTakingOver(cluster)) return;
  try {
    checkMachinesListed(cluster);
  } catch (error) {
    if (!isKubewrightError(error, "machine-in-use")) throw error;
    throw new KubewrightError({
      ...error.problem,
      advice: [
        "An earlier install has claimed it. No machine was changed.",
        "List it again, finish the install, and take it out with `kubewright scale`.",
        `Or start over, which destroys the cluster: kubewright uninstall ${cluster.ctx.deploymentId} (with --ignore-failure if the machine is gone)`,
      ].join("\n"),
    });
  }
}
