/** The list of an applied set's objects. It is a ConfigMap, so that it outlives the operator's state. */
import { isDeepStrictEqual } from "node:util";
import type { Release, ReleaseName } from "../../helm/release.js";
import { badManifest, type KubeObject } from "../objects.js";

/** Only an object that kubewright has created carries this, and only one that carries it is ever deleted. */
export const SET_ANNOTATION = "kubewright.io/set";

/** The inventory of so many objects fits in a ConfigMap. */
export const MAX_OBJECTS = 3000;

/** Deleting these would take users' data, or other objects, with them. */
const DATA_KINDS = ["Namespace", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition"];

export interface Entry {
  group: string;
  kind: string;
  namespace?: string;
  name: string;
  /** Never pruned. */
  keep?: true;
}

export interface AppliedSet {
  /** Such as "network" or "ingress-workers". */
  id: string;
  /** With none, and no release, the set is removed. */
  objects: KubeObject[];
  /** Installed after the Namespaces among the objects, and before the others. */
  release?: Release;
  /** Created if it is missing. It is not one of the objects, because several sets may share it. */
  namespace?: string;
  /** Rendered by kubewright from the settings, so that its objects can be made again and hold no data. */
  ours?: boolean;
  /** The user has agreed in advance that dropped objects are deleted, for an engine that cannot ask. */
  pruneUnasked?: boolean;
}

export interface SetPlan {
  changes: string[];
  losses: string[];
}

export const isEmpty = ({ objects, release }: AppliedSet): boolean => objects.length === 0 && !release;

export function entryOf({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): Entry {
  const group = apiVersion.includes("/") ? (apiVersion.split("/")[0] ?? "") : "";
  return { group, kind, ...(namespace ? { namespace } : {}), name };
}

export function holdsData({ ours }: AppliedSet, { kind }: KubeObject): boolean {
  return !ours && DATA_KINDS.includes(kind);
}

export function entriesOf(set: AppliedSet): Entry[] {
  return set.objects.map((object) => ({ ...entryOf(object), ...(holdsData(set, object) ? { keep: true } : {}) }));
}

/** Identifies an object. Its API version does not matter, and kubectl fills in a missing namespace. */
export function keyOf({ group, kind, namespace = "default", name }: Entry): string {
  return [group, kind, namespace, name].join("/");
}

export function describe({ kind, namespace, name }: Entry): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

export function droppedFrom(inventory: Entry[], set: AppliedSet): Entry[] {
  const wanted = new Set(entriesOf(set).map(keyOf));
  return inventory.filter((entry) => !wanted.has(keyOf(entry)));
}

/** Refuses users' objects that cannot be one set. */
export function checkObjects(objects: KubeObject[], input: string): void {
  if (objects.length > MAX_OBJECTS) {
    const why = `${objects.length} objects are more than the limit of ${MAX_OBJECTS}.`;
    throw badManifest(input, why, "Spread them over several add-ons.");
  }
  const seen = new Set<string>();
  for (const entry of objects.map(entryOf)) {
    if (seen.has(keyOf(entry)))
      throw badManifest(input, `${describe(entry)} is defined twice.`, "Keep one of the two.");
    seen.add(keyOf(entry));
  }
}

export function setOf(object: KubeObject): string | undefined {
  return object.metadata.annotations?.[SET_ANNOTATION];
}

/** Annotates the object with the set that may delete it. Without a set it removes the annotation, which an exported manifest may have. */
export function withOwner(object: KubeObject, id: string | undefined): KubeObject {
  if (setOf(object) === id) return object;
  const annotations = { ...object.metadata.annotations };
  if (id) annotations[SET_ANNOTATION] = id;
  else delete annotations[SET_ANNOTATION];
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export const inventoryName = (id: string): string => `kubewright-${id}`;

export function inventoryObject(id: string, entries: Entry[], releases: ReleaseName[] = []): KubeObject {
  const names = releases.map(({ name, namespace }) => ({ name, namespace }));
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: inventoryName(id), namespace: "kube-system" },
    data: {
      format: "1",
      objects: JSON.stringify(entries),
      ...(names.length > 0 && { releases: JSON.stringify(names) }),
    },
  };
}

export function entriesIn(inventory: KubeObject | undefined): Entry[] {
  return JSON.parse((inventory?.data as { objects?: string } | undefined)?.objects ?? "[]") as Entry[];
}

export function releasesIn(inventory: KubeObject | undefined): ReleaseName[] {
  return JSON.parse((inventory?.data as { releases?: string } | undefined)?.releases ?? "[]") as ReleaseName[];
}

/** Whether a trial apply would change the live object, apart from what the server keeps up itself. */
export function wouldChange(live: KubeObject, tried: KubeObject): boolean {
  const essence = (object: KubeObject): object => ({
    ...object,
    status: undefined,
    metadata: { ...object.metadata, resourceVersion: undefined, generation: undefined, managedFields: undefined },
  });
  return !isDeepStrictEqual(essence(live), essence(tried));
}

/** A blueprint's name for a node or pool, as part of an object's name. */
export function asName(text: string): string {
  return text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "");
}
