import { allFinished } from "../../plugin/async/wait.js";
import { Cluster, clusterOf } from "../../plugin/cluster/cluster.js";
import { frozenWarnings } from "../../plugin/cluster/record.js";
import type { Context } from "../../plugin/context.js";
import { checkSchedules } from "../../plugin/backup/schedule.js";
import { foreignEncryption } from "../../plugin/hardening/encryption.js";
import { validateSettings } from "../../plugin/lifecycle/validate.js";
import { checkSecretsReadable } from "../../plugin/restore/encryption.js";
import { uploadSnapshot } from "../../plugin/restore/first-master.js";
import { fetchControlPlaneImages } from "../../plugin/restore/images.js";
import { describeLosses } from "../../plugin/restore/losses.js";
import { withOldLock } from "../../plugin/restore/old-lock.js";
import { fenceMaster } from "../../plugin/restore/old-masters.js";
import { checkAssignments, describeAssignment, planRestore } from "../../plugin/restore/plan.js";
import { type RestoreSource, withSource } from "../../plugin/restore/source.js";
import { surveyRestore } from "../../plugin/restore/survey.js";
import { claimSecrets, secretName } from "../../plugin/secrets/cluster-secrets.js";

/** Checks the source and every machine, says what becomes of each, and only then writes the plan into the record. */
export default async function restore(context: Context): Promise<void> {
  const cluster = await clusterOf(context);
  await withSource(cluster, (source) => restoreFrom(cluster, source));
}

async function restoreFrom(cluster: Cluster, source: RestoreSource): Promise<void> {
  const { ctx, pools, requested } = cluster;
  const survey = await surveyRestore(cluster, source);
  const { backup, record, assignments, firstMaster, former } = survey;

  // The draft is the cluster as it will be. It is only read, so it needs no instance.
  const draft = new Cluster(ctx, "", requested, pools, record);
  await validateSettings(draft);
  if (backup) checkSecretsReadable(draft, backup.manifest);
  await checkAssignments(draft, assignments, former);
  await checkSchedules(draft.node(firstMaster.hostId)!);
  const plan = planRestore(draft, survey);

  for (const warning of frozenWarnings(record, requested)) ctx.logger.warn(warning);
  if (
    backup &&
    !record.encrypted &&
    !foreignEncryption(draft) &&
    (cluster.record.encrypted || requested.encrypt_secrets === true)
  )
    ctx.logger.warn(
      "The backup's Secrets are not encrypted. Update the cluster with encrypt_secrets: true afterwards.",
    );
  if (record.version !== requested.kubernetes_version)
    ctx.logger.warn(`The data is of Kubernetes ${record.version}, so the cluster will run that release.`);
  for (const each of assignments)
    ctx.logger[each.action === "vacant" ? "warn" : "info"](`${each.address}: ${describeAssignment(each, plan)}`);
  for (const loss of describeLosses(survey)) ctx.logger.warn(loss);
  if (survey.plan) return;

  const replacedMasters = draft.nodes("master").filter(({ hostId }) => plan.toClear.includes(hostId));
  await withOldLock(cluster, survey, async () => {
    await allFinished(replacedMasters.map(fetchControlPlaneImages));
    if (backup) await uploadSnapshot(cluster.host(firstMaster.address), backup);
    await claimSecrets(cluster);
    await ctx.secrets.delete(secretName(cluster, "network_token"));
    await cluster.change((latest) => Object.assign(latest, record, { restore: plan, turns: {}, lock: latest.lock }));
  });
  await allFinished(survey.oldMasters.running.map(({ address }) => fenceMaster(cluster, address)));
}
