import { clusterOf } from "../../plugin/cluster/cluster.js";
import { frozenWarnings } from "../../plugin/cluster/record.js";
import type { Context, Drift } from "../../plugin/context.js";
import { checkClaims, planClaims } from "../../plugin/lifecycle/assign.js";
import { checkMachinesListed } from "../../plugin/lifecycle/listed-machines.js";
import { validateSettings } from "../../plugin/lifecycle/validate.js";
import {
  checkFrozenUnchanged,
  checkMastersStay,
  checkSecretPrefix,
  clusterSteps,
} from "../../plugin/update/cluster.js";
import { checkSomeMemberAnswers } from "../../plugin/update/turn.js";
import { driftWithLosses } from "../../plugin/update/drift.js";
import { changesForNewMaster, endpointSteps } from "../../plugin/update/endpoint.js";
import { orphanSteps } from "../../plugin/update/orphans.js";
import { encryptionSteps } from "../../plugin/update/encryption.js";

/** Refuses the settings that no update may apply, and compares the others with what the cluster has stored. */
export default async function checkDrift(ctx: Context): Promise<Drift[] | undefined> {
  const cluster = await clusterOf(ctx);
  const { record, requested, settings } = cluster;
  checkMastersStay(cluster);
  checkMachinesListed(cluster);
  checkFrozenUnchanged(cluster);
  await checkSecretPrefix(cluster);
  await validateSettings(cluster);
  await checkSomeMemberAnswers(cluster);
  for (const warning of frozenWarnings(record, requested)) ctx.logger.warn(warning);
  if (requested.kubernetes_version !== settings.kubernetes_version) {
    ctx.logger.warn(
      `The cluster runs ${settings.kubernetes_version} and the inputs ask for ${requested.kubernetes_version}. ` +
        `Only upgrade changes that: kubewright upgrade -d ${ctx.deploymentId}`,
    );
  }
  const claims = planClaims(cluster);
  if (claims.length > 0) await checkClaims(cluster, claims);
  const steps = await Promise.all([endpointSteps, encryptionSteps, clusterSteps, orphanSteps].map((of) => of(cluster)));
  // The scale that joins this master makes these changes, so they must not call for an update.
  const firstMaster = claims.find(({ pool }) => pool.role === "master");
  const drift = [
    driftWithLosses(steps.flat()) ?? { changes: [] },
    ...claims.map((claim) => ({
      machine: claim.machine.address,
      changes: [...(claim === firstMaster ? changesForNewMaster(cluster) : []), `join the pool ${claim.pool.name}`],
    })),
  ].filter(({ changes }) => changes.length > 0);
  return drift.length > 0 ? drift : undefined;
}
