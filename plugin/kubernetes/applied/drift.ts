/** How the cluster differs from an applied set. A server-side dry run tells which objects would change. */
import type { Cluster } from "../../cluster/cluster.js";
import { onMaster } from "../kubectl.js";
import { type KubeObject, objectsIn, serverSide } from "../objects.js";
import { KubewrightError } from "../../errors.js";
import { describeRelease } from "../../helm/release.js";
import { sh } from "../../ssh/shell.js";
import { isInUse } from "./apply.js";
import { type AppliedSet, describe, entryOf, type SetPlan, wouldChange } from "./inventory.js";
import { LiveObjects, readLive } from "./live.js";
import { readSetState } from "./ownership.js";
import { spareNamespaces } from "./prune.js";
import { planRelease, planRemoval, releaseDamage } from "./release-plan.js";

export type { SetPlan };

const named = (object: KubeObject): string => describe(entryOf(object));

/** Those of the objects that a trial apply would change. */
async function changedAmong(
  cluster: Cluster,
  id: string,
  objects: KubeObject[],
  live: LiveObjects,
): Promise<KubeObject[]> {
  if (objects.length === 0) return [];
  const trial = sh`${serverSide(objects)} --dry-run=server -o json`;
  const tried = objectsIn(await onMaster(cluster, `try applying ${id}`, trial));
  return tried.filter((object) => wouldChange(live.liveOf(object) ?? object, object));
}

const isDefinition = ({ kind }: KubeObject): boolean => kind === "CustomResourceDefinition";

function defines(definition: KubeObject, object: KubeObject): boolean {
  const { group, names } = definition.spec as { group: string; names: { kind: string } };
  return names.kind === object.kind && group === entryOf(object).group;
}

/** What `applySet` would do. It fails if the API server refuses a change to an object that exists. */
export async function planSet(cluster: Cluster, set: AppliedSet): Promise<SetPlan> {
  if (!isInUse(cluster, set)) return { changes: [], losses: [] };
  const state = await readSetState(cluster, set);
  const { live, objects } = state;
  const present = objects.filter((object) => live.liveOf(object));
  const redefined = await changedAmong(cluster, set.id, present.filter(isDefinition), live);
  // A trial would hold these against the schema that is about to be replaced.
  const untried = present.filter((object) => redefined.some((definition) => defines(definition, object)));
  const others = present.filter((object) => !isDefinition(object) && !untried.includes(object));
  const changed = [...redefined, ...(await changedAmong(cluster, set.id, others, live))];
  const pruning = await spareNamespaces(cluster, set.id, state);
  const releases = await Promise.all([
    ...state.droppedReleases.map((release) => planRemoval(cluster, set.id, release)),
    ...(set.release ? [planRelease(cluster, set.id, set.release)] : []),
  ]);
  const changes = [
    ...releases.flatMap((plan) => plan.changes),
    ...objects.filter((object) => !live.liveOf(object)).map((object) => `create ${named(object)}`),
    ...changed.map((object) => `change ${named(object)}`),
    ...untried.map((object) => `apply ${named(object)} under its new definition`),
    ...pruning.prunable.map((entry) => `delete ${describe(entry)}`),
    ...pruning.released.map(({ entry, why }) => `let go of ${describe(entry)}, which stays: ${why}`),
  ];
  const rewritten = new LiveObjects([...changed, ...untried]);
  const overwritten = state.foreign.filter((object) => rewritten.liveOf(object));
  return {
    changes: changes.length === 0 && !state.recorded ? [`record the objects of ${set.id}`] : changes,
    losses: [
      ...releases.flatMap((plan) => plan.losses),
      ...pruning.prunable.map((entry) => `${describe(entry)} of ${set.id} is deleted.`),
      ...overwritten.map((object) => `${named(object)}, which kubewright did not create, is overwritten by ${set.id}.`),
    ],
  };
}

/** For a set that follows the cluster's machines, and so has nothing to lose. */
export async function setDrift(cluster: Cluster, set: AppliedSet): Promise<string[]> {
  return (await planSet(cluster, set)).changes;
}

/** Fails unless every object of the set exists, and its release is deployed. */
export async function checkPresent(cluster: Cluster, { id, objects, release }: AppliedSet): Promise<void> {
  const damage = release && (await releaseDamage(cluster, id, release));
  if (damage) {
    const message = `${describeRelease(release)}: ${damage}.`;
    throw new KubewrightError({ code: "objects-missing", message, advice: "Run `kubewright heal`." });
  }
  if (objects.length === 0) return;
  const live = await readLive(cluster, id, objects);
  const missing = objects.filter((object) => !live.liveOf(object));
  if (missing.length === 0) return;
  throw new KubewrightError({
    code: "objects-missing",
    message: `${id} lacks ${missing.map(named).join(", ")}.`,
    advice: "Run `kubewright heal`.",
  });
}
