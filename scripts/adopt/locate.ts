import { discover, runsControlPlane } from "../../plugin/adopt/discover.js";
import { inPresentPool } from "../../plugin/adopt/dropped.js";
import { checkNoInstallRuns, doubtsAboutAbsence } from "../../plugin/adopt/first-install.js";
import { inspectListedMachines, isReachable } from "../../plugin/adopt/inspect.js";
import {
  checkAllOurs,
  checkClusterName,
  checkOwner,
  clusterMissing,
  describeCluster,
  hasNewAddress,
  isCurrent,
} from "../../plugin/adopt/locate.js";
import type { Location } from "../../plugin/adopt/location.js";
import { type Cluster, clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";

/** Finds this deployment's cluster on the listed machines, whatever this state knows of it. It changes nothing. */
export async function locate(cluster: Cluster): Promise<Location> {
  if ((await isCurrent(cluster)) && !(await hasNewAddress(cluster))) return describeCluster(cluster, "current");

  const { existing } = cluster.settings;
  const entries = (await inspectListedMachines(cluster)).map(inPresentPool);
  const witness = entries
    .filter(isReachable)
    .find((entry) => (existing ? entry.membership !== "outside" : runsControlPlane(entry) && !entry.initialising));
  if (!witness) {
    if (existing) return { state: "absent" };
    await checkNoInstallRuns(cluster, entries);
    const doubts = doubtsAboutAbsence(entries);
    if (doubts) throw doubts;
    if (cluster.record.initialised) throw clusterMissing(cluster);
    return { state: "absent" };
  }

  checkOwner(cluster, witness);
  const { draft, clusterName, inputs, unmarked, warnings } = await discover(cluster, { entries, withDropped: true });
  checkClusterName(cluster, draft, clusterName);
  checkAllOurs(unmarked);
  for (const warning of warnings) cluster.ctx.logger.warn(warning);
  return { ...(await describeCluster(draft, "outdated")), inputs };
}

export default async (ctx: Context): Promise<Location> => locate(await clusterOf(ctx));
