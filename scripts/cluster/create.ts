import { randomUUID } from "node:crypto";
import { checkHelmCanConnect } from "../../plugin/addons/releases.js";
import { servicePorts } from "../../plugin/addons/services.js";
import { checkTimers } from "../../plugin/backup/schedule.js";
import { assignMachines } from "../../plugin/lifecycle/assign.js";
import { checkClaimsListed } from "../../plugin/lifecycle/listed-machines.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { locateExisting } from "../../plugin/lifecycle/existing.js";
import { checkSecretsFree, claimSecrets } from "../../plugin/secrets/cluster-secrets.js";
import { validateSettings } from "../../plugin/lifecycle/validate.js";
import type { Context } from "../../plugin/context.js";
import { isKubewrightError } from "../../plugin/errors.js";
import { checkOrResume, resumeFirstInstall } from "../../plugin/adopt/first-install.js";

/** Validates the settings, checks all machines and assigns them to Hosts. It changes no machine. */
export default async function create(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  await validateSettings(cluster);
  checkClaimsListed(cluster);
  const { existing, kubernetes_version: version } = cluster.settings;
  const located = existing ? { ...(await locateExisting(cluster)), initialised: true, version } : {};
  if (!existing) await checkSecretsFree(cluster);
  // This state has claimed machines before, but another may have been first to mark them.
  if (cluster.nodes().length > 0) await resumeFirstInstall(cluster);
  const id = randomUUID();
  await cluster.change((record) => Object.assign(record, located, { id: record.id || id }));
  if (!cluster.record.initialised) await cluster.change((record) => void (record.servicePorts = servicePorts(cluster)));
  try {
    await checkOrResume(cluster, () => assignMachines(cluster));
  } catch (error) {
    if (isKubewrightError(error)) await cluster.change((record) => void (record.refusal = error.problem.message));
    throw error;
  }
  // A running cluster may have lost a master. Each master checks its timers again when it starts.
  if (!cluster.record.initialised) await checkTimers(cluster, "write");
  if (!cluster.record.initialised) await checkHelmCanConnect(cluster);
  if (!existing) await claimSecrets(cluster);
}
