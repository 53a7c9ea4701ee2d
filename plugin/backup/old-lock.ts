/** Takes the lock of the cluster that a restore is about to replace, if that cluster still has an API to hold it. */
import { Cluster } from "../cluster/cluster.js";
import { acceptRevision, releaseLock, withLock } from "../cluster/lock.js";
import { type ClusterRecord, emptyRecord, type Member } from "../cluster/record.js";
import { pollFor } from "../cluster/wait.js";
import type { Context, Properties } from "../context.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { isMasterOf } from "./old-masters.js";
import { sightStrangers, type Sightings } from "./sighting.js";
import type { RestoreSurvey } from "./survey.js";

/** An API server that is restarting must not pass for one that is gone. */
const RESTART_SECONDS = 30;

/** The masters whose API server answers. A new deployment has no record of them, so the machines tell. */
async function servingMasters(cluster: Cluster, { record, sightings }: RestoreSurvey): Promise<Member[]> {
  const isCurrent = (address: string): boolean => !cluster.record.replaced.some((old) => old.address === address);
  const masters = [...sightings].filter(([address, seen]) => isMasterOf(record.id, seen) && isCurrent(address));
  const serving = (seen: Sightings): Member[] | undefined => {
    const found = masters.flatMap(([address]) => {
      const nodeAddress = seen.get(address)?.apiAddress;
      return nodeAddress ? [{ address, nodeAddress, role: "master", joined: true } as Member] : [];
    });
    return found.length > 0 ? found : undefined;
  };
  const withQuorum = masters
    .filter(([, { hasQuorum, etcdUnasked }]) => hasQuorum || etcdUnasked)
    .map(([address]) => address);
  const again = async (): Promise<Member[] | undefined> => serving(await sightStrangers(cluster, withQuorum));
  if (withQuorum.length === 0) return serving(sightings) ?? [];
  return serving(sightings) ?? (await pollFor(cluster.ctx.signal, RESTART_SECONDS, again)) ?? [];
}

/** The old cluster, reached through those masters. What the lock notes is also kept in the deployment's record. */
function oldCluster(cluster: Cluster, masters: Member[]): Cluster {
  const machines = Object.fromEntries(masters.map((master) => [master.address, master]));
  const view = (lock: ClusterRecord["lock"]): ClusterRecord => ({
    ...emptyRecord(),
    initialised: true,
    machines,
    lock,
  });
  const ctx: Context = {
    ...cluster.ctx,
    readTarget: async () => (await cluster.refresh(), { record: view(cluster.record.lock) }),
    updateTarget: (_id, change) =>
      cluster.change((record) => {
        const properties: Properties = { record: view(record.lock) };
        const result = change(properties);
        record.lock = (properties.record as ClusterRecord).lock;
        return result;
      }),
  };
  return new Cluster(ctx, "", cluster.requested, cluster.pools, view(cluster.record.lock), cluster.cancel);
}

export async function withOldLock(cluster: Cluster, survey: RestoreSurvey, work: () => Promise<void>): Promise<void> {
  const masters = await servingMasters(cluster, survey);
  if (masters.length === 0) {
    cluster.ctx.logger.info("No API server answers, so there is no lock to take");
    return work();
  }
  const old = oldCluster(cluster, masters);
  const { initialised, restore } = cluster.record;
  try {
    // These cannot know the Lease's last holder, which may be the backup's. They still wait for one who is at work.
    if (!initialised || restore?.pending.length) await acceptRevision(old);
    await withLock(old, work);
  } catch (error) {
    await releaseLock(old);
    if (!isKubewrightError(error, "cluster-lock-failed", "api-unavailable", "kubectl-failed")) throw error;
    throw new KubewrightError({
      code: "cluster-lock-failed",
      message: `The cluster's API answers, but its lock cannot be taken: ${error.problem.message}`,
      advice:
        "Try again. If that API is beyond repair, move /etc/kubernetes/manifests/kube-apiserver.yaml out of its " +
        "folder on each master first. No machine was changed.",
    });
  }
}
