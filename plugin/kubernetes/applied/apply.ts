/** Applies a set of objects and its Helm release, and prunes what was dropped from it. */
import type { Cluster } from "../../cluster/cluster.js";
import { onMaster } from "../kubectl.js";
import { applyObjects, type KubeObject, serverSide } from "../objects.js";
import { pollFor } from "../../async/wait.js";
import { isKubewrightError } from "../../errors.js";
import type { ReleaseName } from "../../helm/release.js";
import { lines, sh } from "../../ssh/shell.js";
import { type AppliedSet, describe, entriesOf, inventoryName, inventoryObject, isEmpty } from "./inventory.js";
import { mayPrune, readSetState, type SetState } from "./ownership.js";
import { deleteObjects, spareNamespaces, unprunedWarning, unremovedWarning } from "./prune.js";
import { readOwnHistory } from "./release-plan.js";
import { applyRelease, removeRelease } from "./release.js";

/** Whether the cluster has, or should have, anything of this set. It costs no remote command. */
export function isInUse({ record }: Cluster, set: AppliedSet): boolean {
  return !isEmpty(set) || Boolean(record.appliedSets?.includes(set.id));
}

export async function applySet(cluster: Cluster, set: AppliedSet): Promise<void> {
  if (!isInUse(cluster, set)) return;
  const { id, release } = set;
  const { logger } = cluster.ctx;
  const state = await readSetState(cluster, set);
  const wanted = entriesOf(set);
  // Before anything is changed, since this refuses a release that is someone else's.
  const history = release && (await readOwnHistory(cluster, id, release));
  const unremoved = await removeDroppedReleases(cluster, set, state);
  const releases = [...(release ? [release] : []), ...unremoved];

  if (!isEmpty(set)) {
    await noteInUse(cluster, id, true);
    await ensureNamespace(cluster, set);
    // Until they are pruned, the dropped objects stay listed, so that an interrupted run loses none.
    const inventory = inventoryObject(id, [...wanted, ...state.prunable], releases);
    // The chart may need the Namespaces, and the other objects may be of the kinds that it defines.
    const later = release ? state.objects.filter(({ kind }) => kind !== "Namespace") : [];
    await applyPatiently(cluster, id, [inventory, ...state.objects.filter((object) => !later.includes(object))]);
    if (release && history) await applyRelease(cluster, set, release, history);
    if (later.length > 0) await applyPatiently(cluster, id, later);
  }
  const { prunable, released } = await spareNamespaces(cluster, id, state);
  for (const { entry, why } of released) logger.warn(`${describe(entry)} has left ${id}, but stays: ${why}.`);
  if (prunable.length > 0 && !mayPrune(cluster.ctx, set)) return logger.warn(unprunedWarning(id, prunable));
  if (isEmpty(set) ? unremoved.length > 0 : state.prunable.length === 0) return;

  const settle = isEmpty(set)
    ? sh`kubectl -n kube-system delete configmap ${inventoryName(id)} --ignore-not-found`
    : serverSide([inventoryObject(id, wanted, releases)]);
  await onMaster(cluster, `prune ${id}`, lines([deleteObjects(prunable), settle]));
  if (isEmpty(set)) await noteInUse(cluster, id, false);
}

/** They go first, since what takes their place may have the same objects. Returns those that have to stay. */
async function removeDroppedReleases(cluster: Cluster, set: AppliedSet, state: SetState): Promise<ReleaseName[]> {
  const { droppedReleases, prunable } = state;
  if (!mayPrune(cluster.ctx, set)) {
    for (const release of droppedReleases) cluster.ctx.logger.warn(unremovedWarning(set.id, release));
    return droppedReleases;
  }
  // A custom resource may need the release's controller in order to go.
  const dependents = droppedReleases.length > 0 ? prunable.filter(({ kind }) => kind !== "Namespace") : [];
  if (dependents.length > 0) await onMaster(cluster, `prune ${set.id}`, deleteObjects(dependents));
  for (const release of droppedReleases) await removeRelease(cluster, set.id, release);
  return [];
}

async function ensureNamespace(cluster: Cluster, { namespace, objects }: AppliedSet): Promise<void> {
  if (!namespace || objects.some(({ kind, metadata }) => kind === "Namespace" && metadata.name === namespace)) return;
  const script = sh`kubectl get namespace ${namespace} >/dev/null 2>&1 || kubectl create namespace ${namespace}`;
  await onMaster(cluster, `create the namespace ${namespace}`, script);
}

async function noteInUse(cluster: Cluster, id: string, inUse: boolean): Promise<void> {
  if (Boolean(cluster.record.appliedSets?.includes(id)) === inUse) return;
  await cluster.change((record) => {
    record.appliedSets = [...(record.appliedSets ?? []).filter((other) => other !== id), ...(inUse ? [id] : [])];
  });
}

/** A namespace that was pruned a moment ago refuses new objects until it is gone. */
async function applyPatiently(cluster: Cluster, id: string, objects: KubeObject[]): Promise<void> {
  const apply = (): Promise<void> => applyObjects(cluster, `apply ${id}`, objects);
  const applied = await pollFor(cluster.ctx.signal, 180, async () => {
    try {
      await apply();
      return true;
    } catch (error) {
      if (
        isKubewrightError(error, "kubectl-failed") &&
        /being terminated|namespaces "\S+" not found/.test(error.message)
      ) {
        const missing = objects.some(
          ({ kind, metadata }) => kind === "Namespace" && error.message.includes(metadata.name),
        );
        if (missing) return false;
      }
      throw error;
    }
  });
  if (!applied) await apply();
}
