import { validateAddons } from "../addons/validate.js";
import { checkInputs } from "../kubeadm/input-faults.js";
import { suppliedFiles } from "../kubeadm/supplied-files.js";
import { validateConfiguration } from "../kubeadm/validate.js";
import { networkObjects } from "../networks/setup.js";
import { checkRendered } from "../settings/lists.js";
import { checkPools } from "./assign.js";
import type { Cluster } from "../cluster/cluster.js";
import { ENDPOINTS } from "../endpoints/endpoints.js";
import { isKubewrightError } from "../errors.js";
import { readInputs } from "../kinds/inputs.js";
import { validateBackups } from "../backup/backup-timer.js";

/** Refuses settings that would fail later, such as a file that is missing, and warns of doubtful ones. */
export async function validateSettings(cluster: Cluster): Promise<void> {
  const { settings, record, ctx } = cluster;
  checkRendered(settings);
  checkPools(cluster);
  checkInputs(cluster);
  for (const { inputs = {} } of ENDPOINTS) readInputs(inputs, settings);
  await Promise.all([
    suppliedFiles(cluster, "master"),
    validateBackups(cluster),
    settings.existing || networkObjects(cluster),
    validateAddons(cluster).catch((error: unknown) => {
      // An add-on's secret may have been lost, and its repository may run in the very cluster that is to come back.
      if (ctx.workflow !== "restore" || !isKubewrightError(error)) throw error;
      ctx.logger.warn(`The data can be restored, but the add-ons cannot be applied yet. ${error.message}`);
    }),
    record.initialised && ctx.workflow !== "restore" && validateConfiguration(cluster),
  ]);
}
