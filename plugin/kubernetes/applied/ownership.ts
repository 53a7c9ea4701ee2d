/** Which of a set's objects are kubewright's own, and what becomes of those that were dropped from it. */
import type { Cluster } from "../../cluster/cluster.js";
import type { KubeObject } from "../objects.js";
import type { Context } from "../../context.js";
import { KubewrightError } from "../../errors.js";
import { isSameRelease, type ReleaseName } from "../../helm/release.js";
import { type AppliedSet, describe, droppedFrom, entriesIn, entriesOf, type Entry, entryOf } from "./inventory.js";
import { inventoryObject, holdsData, keyOf, releasesIn, withOwner, SET_ANNOTATION, setOf } from "./inventory.js";
import { type LiveObjects, readEntries, readLive } from "./live.js";

/** How a set compares with the cluster. */
export interface SetState {
  live: LiveObjects;
  /** Whether the cluster has an inventory of the set. */
  recorded: boolean;
  /** The set's objects, as they are to be applied. */
  objects: KubeObject[];
  /** Those of `objects` that someone else has created. They are applied, and never deleted. */
  foreign: KubeObject[];
  /** Dropped from the set, and its own to delete. */
  prunable: Entry[];
  /** Dropped from the set, and left in the cluster. */
  released: { entry: Entry; why: string }[];
  /** The Helm releases that the set had, and no longer has. */
  droppedReleases: ReleaseName[];
}

export async function readSetState(cluster: Cluster, set: AppliedSet): Promise<SetState> {
  const live = await readLive(cluster, set.id, [inventoryObject(set.id, []), ...set.objects]);
  const inventory = live.liveOf(inventoryObject(set.id, []));
  const listed = entriesIn(inventory);
  const dropped = droppedFrom(listed, set);
  const remains = await readEntries(cluster, set.id, dropped);
  const releases = releasesIn(inventory);
  const droppedReleases = releases.filter((each) => !isSameRelease(each, set.release));
  const recorded = Boolean(inventory) && (!set.release || releases.length > droppedReleases.length);
  return { live, recorded, droppedReleases, ...claim(set, listed, live), ...sortDropped(set, dropped, remains) };
}

function claim(set: AppliedSet, listed: Entry[], live: LiveObjects): Pick<SetState, "objects" | "foreign"> {
  const known = new Set(listed.map(keyOf));
  const isForeign = (object: KubeObject): boolean => {
    const existing = live.liveOf(object);
    if (!existing || setOf(existing)) return false;
    // An object that holds data never has the annotation, and one of ours may lose it in an edit by hand.
    return !((set.ours || holdsData(set, object)) && known.has(keyOf(entryOf(object))));
  };
  const objects = set.objects.map((object) =>
    withOwner(object, isForeign(object) || holdsData(set, object) ? undefined : set.id),
  );
  const foreign = objects.filter(isForeign);
  if (!set.ours || foreign.length === 0) return { objects, foreign };
  throw new KubewrightError({
    code: "object-not-ours",
    message: `${set.id} needs ${foreign.map((object) => describe(entryOf(object))).join(", ")}, which someone else has created.`,
    advice: `Delete each, or hand it over to kubewright with \`kubectl annotate KIND NAME ${SET_ANNOTATION}=${set.id}\`.`,
  });
}

function sortDropped(set: AppliedSet, dropped: Entry[], remains: LiveObjects): Pick<SetState, "prunable" | "released"> {
  // A cluster-wide object is still the same one when its manifest gains or loses a namespace.
  const wanted = new Set(entriesOf(set).map((entry) => remains.find(entry)));
  const sorted: Pick<SetState, "prunable" | "released"> = { prunable: [], released: [] };
  for (const entry of dropped) {
    const object = remains.find(entry);
    if (!object || wanted.has(object)) continue;
    const owner = setOf(object);
    if (entry.keep) sorted.released.push({ entry, why: "it may hold data" });
    else if (owner === set.id) sorted.prunable.push(entry);
    else sorted.released.push({ entry, why: owner ? `${owner} has it now` : "kubewright did not create it" });
  }
  return sorted;
}

/**
 * Users' objects are deleted only with consent. The embedded engine lists them and asks before it updates or deletes an
 * instance, and not before it starts or heals one.
 */
export function mayPrune({ workflow, instance, asksFirst }: Context, { ours, pruneUnasked }: AppliedSet): boolean {
  const listed = instance.state === "deleting" || (workflow === "update" && instance.state === "started");
  return Boolean(ours) || (listed && Boolean(asksFirst ?? pruneUnasked));
}

const WORKLOAD_OWNERS = ["Deployment", "ReplicaSet", "DaemonSet", "Pod", "Service"];

/** The objects of a namespace that neither the set nor Kubernetes itself has put there. */
export function usersObjects(id: string, contents: KubeObject[]): KubeObject[] {
  const services = contents.filter(({ kind }) => kind === "Service").map(({ metadata }) => metadata.name);
  return contents.filter((object) => {
    const { kind, metadata } = object;
    const { ownerReferences = [] } = metadata as { ownerReferences?: { kind: string }[] };
    const byKubernetes =
      ["ServiceAccount/default", "ConfigMap/kube-root-ca.crt"].includes(`${kind}/${metadata.name}`) ||
      (kind === "Endpoints" && services.includes(metadata.name)) ||
      ownerReferences.some((owner) => WORKLOAD_OWNERS.includes(owner.kind));
    return !byKubernetes && setOf(object) !== id;
  });
}
