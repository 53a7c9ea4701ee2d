/** How a Helm release differs from what its applied set asks for. */
import type { Cluster } from "../../cluster/cluster.js";
import { KubewrightError } from "../../errors.js";
import { type Chart, loadChart } from "../../helm/chart.js";
import { helmFailed, withClient } from "../../helm/client.js";
import { releaseFault } from "../../helm/health.js";
import { type History, isPending, LABELS, ownerLabel, readHistory, type Revision } from "../../helm/history.js";
import { isKept, mayHoldData, ownsVolumes } from "../../helm/manifest.js";
import { DEFAULT_TIMEOUT_SECONDS, describeRelease, type Release, type ReleaseName } from "../../helm/release.js";
import { renderChart } from "../../helm/render.js";
import { causeOf, type Helm, withHelm } from "../../helm/run.js";
import { changedPaths } from "../../helm/values.js";
import type { KubeObject } from "../objects.js";
import { describe, type Entry, entryOf, keyOf, type SetPlan } from "./inventory.js";
import { missingObjects, objectDrift } from "./release-drift.js";

const NAMED_VALUES = 8;

/** What goes with an object of that kind. */
const CONTENTS: Record<string, string> = {
  Namespace: ", with all that is in it",
  CustomResourceDefinition: ", with all objects of that kind",
  PersistentVolumeClaim: ", with its data",
  PersistentVolume: ", with its data",
};

/** A chart's objects all get the release's namespace, which the server drops from these. */
const CLUSTER_WIDE =
  /^(Namespace|PersistentVolume|CustomResourceDefinition|APIService|Cluster.+|.+Class|.+WebhookConfiguration)$/;

const shown = (object: KubeObject): Entry => ({
  ...entryOf(object),
  ...(CLUSTER_WIDE.test(object.kind) && { namespace: undefined }),
});
const named = (object: KubeObject): string => describe(shown(object));

function lossOf(release: ReleaseName, object: KubeObject): string {
  const contents = ownsVolumes(object) ? ", with the data of its volumes" : (CONTENTS[object.kind] ?? "");
  return `${named(object)} of the ${describeRelease(release)} is deleted${contents}.`;
}

/** Refuses a release that is someone else's, or that someone else's Helm is at work on. */
export async function readOwnHistory(cluster: Cluster, id: string, release: Release): Promise<History> {
  const history = await readHistory(cluster, release);
  const { last } = history;
  const { name, namespace, timeoutSeconds = DEFAULT_TIMEOUT_SECONDS } = release;
  if (last && last.owner !== ownerLabel(id)) {
    const handOver = `kubectl -n ${namespace} label secret -l owner=helm,name=${name} --overwrite ${LABELS.set}=${ownerLabel(id)}`;
    throw new KubewrightError({
      code: "object-not-ours",
      message: `${id} needs the ${describeRelease(release)}, which ${last.owner ?? "someone else"} has installed.`,
      advice: `Choose another name, or hand it over to kubewright with \`${handOver}\`. Its values are then replaced.`,
    });
  }
  // A pending revision of ours is that of a run that has ended, or the cluster's lock would have stopped this one.
  if (last && isPending(last) && !last.isOurs && Date.now() - last.startedAt < 2000 * timeoutSeconds) {
    const why = `Someone else has begun its revision ${last.number}, which is still ${last.status}.`;
    const advice = `Wait until their Helm has ended. After ${2 * timeoutSeconds} s, the revision counts as interrupted.`;
    throw helmFailed(release, "check", [why], advice);
  }
  return history;
}

/**
 * Why the revision is not what is asked for. Charts render random passwords and certificates, so this compares the
 * chart and the values, and not what they render to.
 */
export function differences(revision: Revision, release: Release, chart: Omit<Chart, "file">): string[] {
  const paths = changedPaths(revision.values, JSON.parse(JSON.stringify(release.values)) as Release["values"]);
  const more = paths.length > NAMED_VALUES ? ` and ${paths.length - NAMED_VALUES} more` : "";
  const reasons = [
    revision.title !== chart.title && `from ${revision.title} to ${chart.title}`,
    revision.title === chart.title && revision.digest !== chart.digest && "the chart's files have changed",
    paths.length > 0 && `new values at ${paths.slice(0, NAMED_VALUES).join(", ")}${more}`,
  ].filter((reason) => reason !== false);
  const isByHand = !revision.isOurs && !revision.isRollback;
  return reasons.length === 0 && isByHand ? [`someone else has made its revision ${revision.number}`] : reasons;
}

/** The objects that Helm deletes on its way from the one list to the other. */
export function droppedBy(before: KubeObject[], after: KubeObject[]): KubeObject[] {
  const wanted = new Set(after.map((object) => keyOf(shown(object))));
  return before.filter((object) => !wanted.has(keyOf(shown(object))) && !isKept(object));
}

/** What only an unfinished revision has created. It may have been in use for long, since Helm can fail on a mere timeout. */
export function lostInRollback({ last, deployed }: History): KubeObject[] {
  return last && deployed ? droppedBy(last.objects, deployed.objects).filter(mayHoldData) : [];
}

async function upgradedObjects(
  cluster: Cluster,
  helm: Helm,
  release: Release,
  chart: Chart,
  last: Revision,
): Promise<KubeObject[] | undefined> {
  // Helm tries nothing while a revision is pending, and cannot know the kinds that an earlier add-on is about to define.
  const tried = isPending(last)
    ? undefined
    : await withClient(cluster, helm, release, (each) => each.tryUpgrade(chart));
  if (Array.isArray(tried)) return tried;
  if (tried && !tried.stderr.includes("no matches for kind"))
    throw helmFailed(release, "try upgrading", [causeOf(tried)], "Correct the chart or its values.");
  return renderChart(helm, release, chart, cluster.settings.kubernetes_version);
}

export async function planRelease(cluster: Cluster, id: string, release: Release): Promise<SetPlan> {
  const history = await readOwnHistory(cluster, id, release);
  const { last, deployed } = history;
  const what = `the ${describeRelease(release)}`;
  return withHelm(cluster, async (helm) => {
    const chart = await loadChart(cluster, helm, release);
    if (!last || !deployed) return { changes: [`install ${what} (${chart.title})`], losses: [] };
    const reasons = differences(deployed, release, chart);
    const unfinished = last === deployed ? [] : [`mend ${what}: its revision ${last.number} is ${last.status}`];
    const upgraded = reasons.length > 0 ? await upgradedObjects(cluster, helm, release, chart, last) : deployed.objects;
    const dropped = upgraded ? droppedBy(deployed.objects, upgraded) : [];
    const undone = differences(last, release, chart).length > 0 ? lostInRollback(history) : [];
    const staying = deployed.objects.filter((object) => !dropped.includes(object));
    const { missing, edited } =
      last === deployed ? await objectDrift(cluster, id, staying) : { missing: [], edited: [] };
    return {
      changes: [
        ...unfinished,
        ...(reasons.length > 0 ? [`upgrade ${what}: ${reasons.join("; ")}`] : []),
        ...droppedBy(upgraded ?? [], deployed.objects).map((object) => `create ${named(object)}`),
        ...missing.map((object) => `create ${named(object)} again`),
        ...edited.map((object) => `undo the edit of ${named(object)}`),
        ...[...undone, ...dropped].map((object) => `delete ${named(object)}`),
      ],
      losses: [
        ...[...undone, ...dropped].map((object) => lossOf(release, object)),
        ...(upgraded ? [] : [`The objects that the upgrade of ${what} deletes could not be listed.`]),
      ],
    };
  });
}

export async function planRemoval(cluster: Cluster, id: string, release: ReleaseName): Promise<SetPlan> {
  const { last } = await readHistory(cluster, release);
  const what = describeRelease(release);
  if (!last) return { changes: [`forget the ${what}, which is gone`], losses: [] };
  if (last.owner !== ownerLabel(id))
    return { changes: [`let go of the ${what}, which stays: someone else has installed it`], losses: [] };
  return {
    changes: [`uninstall the ${what}`],
    losses: [`The ${what} is uninstalled.`, ...droppedBy(last.objects, []).map((object) => lossOf(release, object))],
  };
}

/** Why a heal has work to do on the release, if it has. */
export async function releaseDamage(cluster: Cluster, id: string, release: Release): Promise<string | undefined> {
  const history = await readHistory(cluster, release);
  const fault = releaseFault(history);
  if (fault) return fault;
  const missing = await missingObjects(cluster, id, history.deployed?.objects ?? []);
  return missing.length > 0 ? `it lacks ${missing.map(named).join(", ")}` : undefined;
}
