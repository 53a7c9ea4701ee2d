/** The list of an applied set's objects. It is a ConfigMap, so that it outlives the operator's state. */
import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../cluster/objects.js";

export const SET_ANNOTATION = "kubewright.io/set";

/** Deleting these would take users' data, or other objects, with them. */
const PRECIOUS = ["Namespace", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition"];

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
  /** With none, the set is removed. */
  objects: KubeObject[];
  /** Rendered by kubewright, so that its namespace goes with it. */
  ours?: boolean;
}

export function entryOf({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): Entry {
  const group = apiVersion.includes("/") ? (apiVersion.split("/")[0] ?? "") : "";
  return { group, kind, ...(namespace ? { namespace } : {}), name };
}

export function entriesOf({ objects, ours }: AppliedSet): Entry[] {
  return objects.map((object) => ({
    ...entryOf(object),
    ...(!ours && PRECIOUS.includes(object.kind) ? { keep: true as const } : {}),
  }));
}

/** The version does not matter. kubectl fills in a missing namespace, and drops that of a cluster-wide object. */
export function sameObject(a: Entry, b: Entry): boolean {
  const namespaces = [a.namespace, b.namespace];
  const together = a.namespace === b.namespace || (namespaces.includes(undefined) && namespaces.includes("default"));
  return a.group === b.group && a.kind === b.kind && a.name === b.name && together;
}

export function describe({ kind, namespace, name }: Entry): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

export function droppedFrom(inventory: Entry[], set: AppliedSet): Entry[] {
  const wanted = entriesOf(set);
  return inventory.filter((entry) => !wanted.some((other) => sameObject(entry, other)));
}

/** An object names its set, so that one which has moved to another set is not pruned by the first. */
export function marked(set: AppliedSet): KubeObject[] {
  return set.objects.map((object) => {
    if (!set.ours && PRECIOUS.includes(object.kind)) return object;
    const annotations = { ...object.metadata.annotations, [SET_ANNOTATION]: set.id };
    return { ...object, metadata: { ...object.metadata, annotations } };
  });
}

export const inventoryName = (id: string): string => `kubewright-${id}`;

export function inventoryObject(id: string, entries: Entry[]): KubeObject {
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: inventoryName(id), namespace: "kube-system" },
    data: { format: "1", objects: JSON.stringify(entries) },
  };
}

export function entriesIn(inventory: KubeObject | undefined): Entry[] {
  return JSON.parse((inventory?.data as { objects?: string } | undefined)?.objects ?? "[]") as Entry[];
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
