/** All Helm releases of a cluster: the network's, the cluster services' and the add-ons'. */
import type { Cluster } from "../cluster/cluster.js";
import { isA } from "../cluster/pools.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { releaseFault, unreadyWorkloads } from "../helm/health.js";
import { readHistory } from "../helm/history.js";
import type { ReleaseName } from "../helm/release.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { networkOf } from "../networks/networks.js";
import type { ReleaseStatus } from "../report.js";
import { API_PORT } from "../settings/ranges.js";
import { releaseNameOf } from "./addon-node.js";
import { servicesOn } from "./services.js";

const ASK_ONCE = { patienceSeconds: 0 };

/** It reads no chart and no values of the user's, which need not be on this machine. */
async function releaseNames(cluster: Cluster): Promise<ReleaseName[]> {
  const { nodes } = await cluster.ctx.deployment();
  const parts = [...(cluster.settings.existing ? [] : [networkOf(cluster.settings)]), ...servicesOn(cluster)];
  const builtin = await Promise.all(
    parts.map(async (part) => {
      try {
        return await part.chart?.(cluster);
      } catch (error) {
        if (!isKubewrightError(error)) throw error;
        // A download that fails must not hide the state of the machines.
        cluster.ctx.logger.warn(`The Helm release of ${part.name} is not checked: ${error.problem.message}`);
        return undefined;
      }
    }),
  );
  const own = nodes.filter((node) => isA(node, "Addon")).map(releaseNameOf);
  return [...builtin, ...own].filter((release) => release !== undefined);
}

/** Nothing, if the cluster has no release or no API server answers. */
export async function readReleases(cluster: Cluster): Promise<ReleaseStatus[] | undefined> {
  const releases = cluster.record.initialised ? await releaseNames(cluster) : [];
  if (releases.length === 0 || !(await hasControl(cluster))) return undefined;
  const read = async ({ name, namespace }: ReleaseName): Promise<ReleaseStatus> => {
    const history = await readHistory(cluster, { name, namespace }, ASK_ONCE);
    const { last } = history;
    const fault = releaseFault(history) ?? (await unreadyWorkloads(cluster, last!.objects, ASK_ONCE)).join("; ");
    return { name, namespace, chart: last?.title, revision: last?.number, status: last?.status ?? "missing", fault };
  };
  return Promise.all(releases.map(read)).catch((error: unknown) => {
    if (!isKubewrightError(error, "api-unavailable")) throw error;
    return undefined;
  });
}

/** For a first install. Nothing listens there yet, but sshd tells a forward that it forbids from one that fails. */
export async function checkHelmCanConnect(cluster: Cluster): Promise<void> {
  const [master] = cluster.nodes("master");
  if (!master || (await releaseNames(cluster)).length === 0) return;
  try {
    (await master.host.forward(master.member.nodeAddress, API_PORT)).destroy();
  } catch (error) {
    if (isKubewrightError(error, "ssh-forward-failed")) return;
    if (!isKubewrightError(error, "ssh-forward-refused")) throw error;
    const message = `Helm reaches the API through SSH, and ${error.problem.message}`;
    throw new KubewrightError({ ...error.problem, message, advice: `${error.problem.advice} No machine was changed.` });
  }
}
