/** Takes the lock of the cluster that a restore is about to replace. A new deployment has no record of that cluster. */
import { Cluster } from "../cluster/cluster.js";
import { acceptRevision, releaseLock, withLock } from "../kubernetes/lock.js";
import { type ClusterRecord, emptyRecord, type Member, membersOf } from "../cluster/record.js";
import type { Context, Properties } from "../context.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { isNodeOf } from "./assignments.js";
import type { RestoreSurvey } from "./survey.js";

/** The nodes that answer. Unlisted masters may serve older data, so they are used only if no other master answers. */
function runningNodes({ record: { replaced } }: Cluster, { record, inspections, oldMasters }: RestoreSurvey): Member[] {
  const nodes = membersOf(record).filter(({ address }) => isNodeOf(record.id, inspections.get(address)));
  if (nodes.some(({ role }) => role === "master")) return nodes;
  return [...nodes, ...oldMasters.running.filter(({ address }) => !replaced.some((old) => old.address === address))];
}

/** The old cluster, reached through those nodes. What the lock notes is also kept in the deployment's record. */
function oldCluster(cluster: Cluster, nodes: Member[]): Cluster {
  const machines = Object.fromEntries(nodes.map((node) => [node.address, { ...node, joined: true }]));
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
  const old = new Cluster(ctx, "", cluster.requested, cluster.pools, view(cluster.record.lock), cluster.cancel);
  return Object.assign(old, { host: (address: string) => cluster.host(address) });
}

/** The survey's record must already have the machines of the restored cluster. */
export async function withOldLock(cluster: Cluster, survey: RestoreSurvey, work: () => Promise<void>): Promise<void> {
  const old = oldCluster(cluster, runningNodes(cluster, survey));
  const { initialised, restore } = cluster.record;
  try {
    // A new or half-restored deployment cannot know the Lease's last revision. A current holder still stops it.
    if (!initialised || restore?.pending.length) await acceptRevision(old);
    await withLock(old, work);
  } catch (error) {
    // A new deployment is deleted after such a failure, and could not take its own lock again.
    await releaseLock(old);
    if (!isKubewrightError(error, "state-outdated")) throw error;
    const advice = `${error.problem.advice}\nIf no API server answers, restore from an empty KUBEWRIGHT_HOME instead.`;
    throw new KubewrightError({ ...error.problem, advice });
  }
}
