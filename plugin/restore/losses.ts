/** What a restore destroys, and what it cannot make safe. */
import type { Cluster } from "../cluster/cluster.js";
import { cannotFence } from "./old-masters.js";
import { withSource } from "./source.js";
import { type RestoreSurvey, surveyRestore } from "./survey.js";

export function describeLosses({ backup, assignments, oldMasters }: RestoreSurvey): string[] {
  const workers = assignments.filter(({ action, pool }) => action === "reset" && pool.role === "worker");
  return [
    backup
      ? `All changes to the cluster since ${new Date(backup.manifest.takenAt * 1000).toISOString()} are lost.`
      : "Changes that no surviving master has applied are lost.",
    ...workers.map(({ address }) => `${address} is reset without a drain. Its pods end, and lose their emptyDir data.`),
    ...oldMasters.running.map(
      ({ address }) => `The old master ${address} is fenced: its control plane and its pods are stopped for good.`,
    ),
    ...oldMasters.unreachable.map(({ address }) => cannotFence(address)),
  ];
}

export async function restoreLosses(cluster: Cluster): Promise<string[]> {
  return describeLosses(await withSource(cluster, (source) => surveyRestore(cluster, source, { quick: true })));
}
