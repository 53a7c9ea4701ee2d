import { validateAddons } from "../addons/validate.js";
import { suppliedFiles } from "../kubeadm/node-files.js";
import { networkObjects } from "../network/network.js";
import { checkPools } from "./assign.js";
import type { Cluster } from "./cluster.js";

/** Refuses settings that would fail later, such as a file that is missing, and warns of doubtful ones. */
export async function validateSettings(cluster: Cluster): Promise<void> {
  const { settings, pools, record, ctx } = cluster;
  checkPools(cluster);
  await Promise.all([
    suppliedFiles(cluster, "master"),
    settings.existing || networkObjects(cluster),
    validateAddons(cluster),
  ]);
  for (const { name, settings: pool } of pools) {
    for (const item of pool.skipped)
      ctx.logger.warn(`Skipping the malformed label or taint "${item}" of the pool ${name}.`);
  }
  if (!record.initialised && !settings.existing && !settings.virtual_ip && !settings.control_plane_endpoint) {
    ctx.logger.warn("Without virtual_ip or control_plane_endpoint, masters cannot be added to this cluster later.");
  }
}
