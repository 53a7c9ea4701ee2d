/** Installs, upgrades and removes the Helm release of an applied set. */
import { type Cluster, endsRestore } from "../../cluster/cluster.js";
import { isKubewrightError, unlessFails } from "../../errors.js";
import { type Chart, loadChart } from "../../helm/chart.js";
import { type HelmClient, helmFailed, withClient } from "../../helm/client.js";
import { explainFailure } from "../../helm/health.js";
import { type History, isPending, markFailed, ownerLabel, readHistory, type Revision } from "../../helm/history.js";
import { belongsTo, isKept, isWorkload, mayHoldData } from "../../helm/manifest.js";
import { describeRelease, type Release, type ReleaseName } from "../../helm/release.js";
import { causeOf, type Helm, type Outcome, withHelm } from "../../helm/run.js";
import { onMaster } from "../kubectl.js";
import type { KubeObject } from "../objects.js";
import { canBeReady } from "../readiness.js";
import { awaitWorkloads } from "../rollouts.js";
import { type AppliedSet, describe, entryOf } from "./inventory.js";
import { readLive } from "./live.js";
import { mayPrune } from "./ownership.js";
import { deleteObjects } from "./prune.js";
import { objectDrift, restoreObjects } from "./release-drift.js";
import { differences, droppedBy, lostInRollback } from "./release-plan.js";

const TRY_AGAIN = "Mend the cause, then run the command again.";

export async function applyRelease(
  cluster: Cluster,
  set: AppliedSet,
  wanted: Release,
  history: History,
): Promise<void> {
  const release = { ...wanted, wait: wanted.wait !== false && canBeReady(cluster) };
  if (history.last && isPending(history.last)) await markFailed(cluster, history.last);
  if (history.last?.status === "uninstalling") {
    await removeRelease(cluster, set.id, release);
    history = await readHistory(cluster, release);
  }
  // A heal puts back what ran, since the inputs may be those of an upgrade that has failed.
  const keepsRevision = cluster.ctx.workflow === "heal" && !release.upgradesInHeal && history.deployed !== undefined;
  if (!keepsRevision || history.last !== history.deployed) {
    await withHelm(cluster, async (helm) => {
      const chart = keepsRevision ? undefined : await loadChart(cluster, helm, release);
      await converge(cluster, set, release, helm, chart, history);
    });
  }
  // Helm 3 does not undo an edit of a custom resource, so this follows an upgrade too.
  if (history.deployed) await undoEdits(cluster, set.id, release);
}

/** Without a chart, it only goes back to the revision that was last deployed. */
async function converge(
  cluster: Cluster,
  set: AppliedSet,
  release: Release,
  helm: Helm,
  chart: Chart | undefined,
  history: History,
): Promise<void> {
  const { last, deployed } = history;
  const isWanted = (revision: Revision | undefined): boolean =>
    Boolean(chart && revision && differences(revision, release, chart).length === 0);
  if (last === deployed && isWanted(deployed)) return;
  // An upgrade starts from the deployed revision, and would leave behind whatever else an unfinished one has applied.
  const rollsBack = deployed && last !== deployed && !isWanted(last);
  if (rollsBack && !mayPrune(cluster.ctx, set)) refuseRollbackLosses(release, history);
  await withClient(cluster, helm, release, async (client) => {
    if (rollsBack) {
      cluster.ctx.logger.info(`Rolling the ${describeRelease(release)} back to revision ${deployed.number}`);
      const outcome = await client.rollBack(deployed);
      // The upgrade may be what mends it.
      if (!outcome.ok && (!chart || isWanted(deployed)))
        throw helmFailed(release, "roll back", [causeOf(outcome)], TRY_AGAIN);
      if (!chart || isWanted(deployed)) return;
      history = await endPending(cluster, release);
    }
    if (!chart) return;
    if (deployed && !mayPrune(cluster.ctx, set)) {
      const dropped = await droppedByUpgrade(client, release, chart, deployed);
      if (dropped && !endsRestore(cluster)) throw unagreedDeletion(release, dropped);
      if (dropped) {
        const why = `because an upgrade to the inputs' chart would delete ${dropped}`;
        return cluster.ctx.logger.warn(`The ${describeRelease(release)} stays as restored, ${why}. Update it next.`);
      }
    }
    cluster.ctx.logger.info(
      `${deployed ? "Upgrading" : "Installing"} the ${describeRelease(release)} (${chart.title})`,
    );
    const failed = !deployed && last?.isOurs && !isWanted(last) ? last.objects : [];
    await deleteRemains(cluster, set.id, release, failed.filter(isWorkload));
    const outcome = await client.deploy(set.id, chart, history);
    if (!outcome.ok) throw await undoFailure(cluster, client, release, history, outcome);
    const dropped = failed.length > 0 ? droppedBy(failed, await releaseObjects(cluster, { release })) : [];
    await deleteRemains(cluster, set.id, release, dropped);
  });
}

/** Helm leaves a revision pending when a rollback's hook fails, or when it loses the API. */
async function endPending(cluster: Cluster, release: Release): Promise<History> {
  const history = await readHistory(cluster, release);
  if (history.last?.isOurs && isPending(history.last)) await markFailed(cluster, history.last);
  return history;
}

function refuseRollbackLosses(release: Release, history: History): void {
  const lost = lostInRollback(history).map((object) => describe(entryOf(object)));
  if (lost.length === 0) return;
  const why = `That would delete ${lost.join(", ")}, which may hold data, and nobody has agreed to it.`;
  const advice = "Update the deployment, which asks first. Under Cloudify, also set the add-on's prune_unasked.";
  throw helmFailed(release, "roll back", [why], advice);
}

/** The objects in words, or nothing. */
async function droppedByUpgrade(
  client: HelmClient,
  release: Release,
  chart: Chart,
  deployed: Revision,
): Promise<string> {
  const tried = await client.tryUpgrade(chart);
  if (!Array.isArray(tried)) throw helmFailed(release, "upgrade", [causeOf(tried)], TRY_AGAIN);
  return droppedBy(deployed.objects, tried)
    .map((object) => describe(entryOf(object)))
    .join(", ");
}

function unagreedDeletion(release: Release, dropped: string): Error {
  const why = `That would delete ${dropped}, and nobody has agreed to it.`;
  const advice =
    "Only the update of an installed add-on may delete, so finish any install with the earlier chart and values first. Under Cloudify, also set the add-on's prune_unasked.";
  return helmFailed(release, "upgrade", [why], advice);
}

/** Asks the pods what went wrong before a rollback takes them away, which is why Helm does not roll back by itself. */
async function undoFailure(
  cluster: Cluster,
  client: HelmClient,
  release: Release,
  { deployed, next }: History,
  outcome: Outcome,
): Promise<Error> {
  const failed = (...lines: string[]): Error =>
    helmFailed(release, deployed ? "upgrade" : "install", [causeOf(outcome), ...lines], TRY_AGAIN);
  try {
    const { last } = await endPending(cluster, release);
    if (last?.number !== next || !last.isOurs) return failed("The release was not changed.");
    const pods = (await unlessFails(explainFailure(cluster, [...last.hooks, ...last.objects]))) ?? [];
    if (!deployed) return failed(...pods, "Its objects stay, so that you can look at them.");
    const back = await client.rollBack(deployed);
    if (back.ok) return failed(...pods, `It was rolled back to revision ${deployed.number} (${deployed.title}).`);
    await endPending(cluster, release);
    return failed(...pods, `The rollback to revision ${deployed.number} has failed too: ${causeOf(back)}`);
  } catch (error) {
    if (!isKubewrightError(error)) throw error;
    return failed(`What became of the release is not known: ${error.problem.message}`);
  }
}

/** An install that replaces a failed one neither deletes what only that one had, nor can change every field of a workload. */
async function deleteRemains(cluster: Cluster, id: string, release: Release, objects: KubeObject[]): Promise<void> {
  const disposable = objects.filter((object) => !mayHoldData(object));
  if (disposable.length === 0) return;
  const live = await readLive(cluster, id, disposable);
  const remains = disposable
    .flatMap((object) => live.liveOf(object) ?? [])
    .filter((object) => belongsTo(object, release) && !isKept(object) && !mayHoldData(object));
  if (remains.length > 0) await onMaster(cluster, `prune ${id}`, deleteObjects(remains.map(entryOf)));
}

async function undoEdits(cluster: Cluster, id: string, release: Release): Promise<void> {
  const { missing, edited } = await objectDrift(cluster, id, await releaseObjects(cluster, { release }));
  const objects = [...missing, ...edited];
  if (objects.length === 0) return;
  await restoreObjects(cluster, id, objects).catch((error: unknown) => {
    if (!isKubewrightError(error, "kubectl-failed")) throw error;
    throw helmFailed(release, "restore the objects of", [error.problem.message], TRY_AGAIN);
  });
  if (release.wait) await awaitWorkloads(cluster, objects);
}

/** What Helm has installed for the set. Without a release, it costs no remote command. */
export async function releaseObjects(
  cluster: Cluster,
  { release }: Pick<AppliedSet, "release">,
): Promise<KubeObject[]> {
  return (release && (await readHistory(cluster, release)).deployed?.objects) ?? [];
}

/** A release that someone else has put in its place stays. */
export async function removeRelease(cluster: Cluster, id: string, release: ReleaseName): Promise<void> {
  const history = await readHistory(cluster, release);
  if (history.last?.owner !== ownerLabel(id)) return;
  cluster.ctx.logger.info(`Uninstalling the ${describeRelease(release)}`);
  const target = { name: release.name, namespace: release.namespace, values: history.last.values };
  await withHelm(cluster, (helm) => withClient(cluster, helm, target, (client) => client.uninstall(history)));
}
