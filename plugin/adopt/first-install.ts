/** Tells machines that have never been a cluster from those of a cluster that is only out of reach. */
import type { Cluster } from "../cluster/cluster.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { checkUnlockedOn } from "../kubernetes/lock.js";
import { inspectListedMachines, isReachable, type ListedMachine, markersOf, type ReachableMachine } from "./inspect.js";

/** A `kubeadm init` that has not finished has made no cluster. Any other trace of kubeadm may be one that holds data. */
const hasClusterFiles = ({ membership, initialising, caHash }: ReachableMachine): boolean =>
  (membership !== "outside" || caHash !== undefined) && !initialising;

/** Why it is not certain that the machines are in no cluster, if it is not. */
export function doubtsAboutAbsence(entries: ListedMachine[]): KubewrightError | undefined {
  const used = entries.filter(isReachable).filter(hasClusterFiles);
  const silent = entries.flatMap((entry) =>
    entry.role === "master" && !isReachable(entry) ? `${entry.machine.address}: ${entry.unreachable}` : [],
  );
  const restore = "If the masters are gone for good, run `kubewright restore` with a backup. No machine was changed.";
  if (silent.length > 0) {
    return new KubewrightError({
      code: "masters-unreachable",
      message: ["It is not known whether there is a cluster, because a master does not answer.", ...silent].join(
        "\n  ",
      ),
      advice: `Check that it is up, and that master_hosts and ssh are right. ${restore}`,
    });
  }
  if (used.length === 0) return undefined;
  const addresses = used.map(({ machine }) => machine.address).join(", ");
  return new KubewrightError({
    code: "masters-unreachable",
    message: `No listed master runs a control plane, but these machines are or were in a cluster: ${addresses}.`,
    advice: `List at least one of that cluster's masters in master_hosts, or take those machines off the lists. ${restore}`,
  });
}

/** Before a cluster has an API, its lock is on its masters. */
export function checkNoInstallRuns(cluster: Cluster, entries: ListedMachine[]): Promise<void> {
  const masters = entries.filter((entry) => entry.role === "master" && isReachable(entry));
  return checkUnlockedOn(
    cluster,
    masters.map(({ machine }) => cluster.host(machine.address)),
  );
}

/**
 * Takes over the machines of a first install that another state began under this deployment's name, and that ended
 * before there was a cluster. Returns whether there was one.
 */
export async function resumeFirstInstall(cluster: Cluster): Promise<boolean> {
  if (cluster.record.initialised || cluster.settings.existing) return false;
  const entries = await inspectListedMachines(cluster);
  await checkNoInstallRuns(cluster, entries);
  const reachable = entries.filter(isReachable);
  const markers = markersOf(reachable);
  const id = markers[0]?.cluster;
  const areOfOneInstall = markers.every((each) => each.cluster === id && each.deployment === cluster.ctx.deploymentId);
  if (!id || id === cluster.record.id || !areOfOneInstall || doubtsAboutAbsence(entries)) return false;
  cluster.ctx.logger.info("Continuing an earlier install that did not finish");
  const initOn = reachable.find(({ initialising }) => initialising)?.machine.address;
  await cluster.change((record) => Object.assign(record, { id, initOn }));
  return true;
}

/** Runs the checks of a first install. If they fail only on what an earlier attempt has left, it goes on from there. */
export async function checkOrResume<T>(cluster: Cluster, check: () => Promise<T>): Promise<T> {
  try {
    return await check();
  } catch (error) {
    if (isKubewrightError(error, "preflight-failed") && (await resumeFirstInstall(cluster))) return check();
    throw error;
  }
}
