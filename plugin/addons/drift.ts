/** How the cluster differs from an applied set. The API server is the judge, through a trial apply. */
import type { Cluster } from "../cluster/cluster.js";
import { attemptOnMaster, failureOf, onMaster, printJson } from "../cluster/control.js";
import { type KubeObject, serverSide } from "../cluster/objects.js";
import { KubewrightError } from "../errors.js";
import { sh } from "../ssh/shell.js";
import { isInUse } from "./apply.js";
import {
  type AppliedSet,
  describe,
  droppedFrom,
  entriesIn,
  entriesOf,
  entryOf,
  inventoryObject,
  marked,
  sameObject,
  wouldChange,
} from "./inventory.js";

function objectsIn(output: string): KubeObject[] {
  if (!output.trim()) return [];
  const printed = JSON.parse(output) as KubeObject;
  return printed.kind === "List" ? (printed.items as KubeObject[]) : [printed];
}

/** Manifests often give a cluster-wide object a namespace, which the server drops. */
function twinIn(live: KubeObject[], object: KubeObject): KubeObject | undefined {
  const entry = entryOf(object);
  return live
    .filter(({ kind }) => kind === entry.kind)
    .find((other) => sameObject(entryOf(other), other.metadata.namespace ? entry : { ...entry, namespace: undefined }));
}

async function readLive(cluster: Cluster, id: string, objects: KubeObject[]): Promise<KubeObject[]> {
  const step = `read the objects of ${id}`;
  const items = objects.map(({ apiVersion, kind, metadata: { name, namespace } }) => ({
    apiVersion,
    kind,
    metadata: { name, namespace },
  }));
  const script = sh`${printJson({ apiVersion: "v1", kind: "List", items })} | kubectl get --ignore-not-found -o json -f -`;
  const outcome = await attemptOnMaster(cluster, step, script);
  // kubectl prints what it has found even if a kind is not defined yet.
  if (outcome.code !== 0 && !outcome.stderr.includes("no matches for kind")) throw failureOf(step, outcome);
  return objectsIn(outcome.stdout);
}

/** Those of the objects that a trial apply would change. */
async function changedAmong(
  cluster: Cluster,
  id: string,
  objects: KubeObject[],
  live: KubeObject[],
): Promise<KubeObject[]> {
  if (objects.length === 0) return [];
  const trial = sh`${serverSide(objects)} --dry-run=server -o json`;
  const tried = objectsIn(await onMaster(cluster, `try applying ${id}`, trial));
  return tried.filter((object) => wouldChange(twinIn(live, object) ?? object, object));
}

const isDefinition = ({ kind }: KubeObject): boolean => kind === "CustomResourceDefinition";

function defines(definition: KubeObject, object: KubeObject): boolean {
  const { group, names } = definition.spec as { group: string; names: { kind: string } };
  return names.kind === object.kind && group === entryOf(object).group;
}

/** What `applySet` would do. It fails if the API server refuses a change to an object that exists. */
export async function setDrift(cluster: Cluster, set: AppliedSet): Promise<string[]> {
  if (!isInUse(cluster, set)) return [];
  const objects = marked(set);
  const inventory = inventoryObject(set.id, entriesOf(set));
  const live = await readLive(cluster, set.id, [inventory, ...objects]);
  const present = objects.filter((object) => twinIn(live, object));
  const redefined = await changedAmong(cluster, set.id, present.filter(isDefinition), live);
  // A trial would hold these against the schema that is about to be replaced.
  const untried = present.filter((object) => redefined.some((definition) => defines(definition, object)));
  const others = present.filter((object) => !isDefinition(object) && !untried.includes(object));
  const changed = [...redefined, ...(await changedAmong(cluster, set.id, others, live))];
  const listed = twinIn(live, inventory);
  const changes = [
    ...objects.filter((object) => !present.includes(object)).map((object) => `create ${describe(entryOf(object))}`),
    ...changed.map((object) => `change ${describe(entryOf(object))}`),
    ...untried.map((object) => `apply ${describe(entryOf(object))} under its new definition`),
    ...droppedFrom(entriesIn(listed), set).map((entry) => `${entry.keep ? "let go of" : "delete"} ${describe(entry)}`),
  ];
  return changes.length === 0 && !listed ? [`record the objects of ${set.id}`] : changes;
}

/** Fails unless every object of the set exists. */
export async function checkPresent(cluster: Cluster, { id, objects }: AppliedSet): Promise<void> {
  if (objects.length === 0) return;
  const live = await readLive(cluster, id, objects);
  const missing = objects.filter((object) => !twinIn(live, object));
  if (missing.length === 0) return;
  throw new KubewrightError({
    code: "objects-missing",
    message: `${id} lacks ${missing.map((object) => describe(entryOf(object))).join(", ")}.`,
    advice: "Run `kubewright heal`.",
  });
}
