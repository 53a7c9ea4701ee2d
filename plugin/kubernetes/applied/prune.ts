/** Deletes the objects that were dropped from a set. */
import type { Cluster } from "../../cluster/cluster.js";
import { describeRelease, type ReleaseName } from "../../helm/release.js";
import { lines, type Script, sh } from "../../ssh/shell.js";
import { describe, type Entry, entryOf } from "./inventory.js";
import { inBatches, readNamespace } from "./live.js";
import { type SetState, usersObjects } from "./ownership.js";

export type Pruning = Pick<SetState, "prunable" | "released">;

const NAMED = 5;

/** Why a namespace of ours must stay, if it must: deleting it would delete all that is in it. */
async function reasonToKeep(cluster: Cluster, id: string, namespace: string): Promise<string | undefined> {
  const contents = await readNamespace(cluster, namespace);
  if (!contents) return "not all of its objects could be listed";
  const names = usersObjects(id, contents).map((object) => describe(entryOf(object)));
  if (names.length === 0) return undefined;
  return `it holds ${names.slice(0, NAMED).join(", ")}${names.length > NAMED ? ` and ${names.length - NAMED} more` : ""}`;
}

export async function spareNamespaces(cluster: Cluster, id: string, { prunable, released }: Pruning): Promise<Pruning> {
  const pruning: Pruning = { prunable: [], released: [...released] };
  for (const entry of prunable) {
    const why = entry.kind === "Namespace" ? await reasonToKeep(cluster, id, entry.name) : undefined;
    if (why) pruning.released.push({ entry, why });
    else pruning.prunable.push(entry);
  }
  return pruning;
}

/** In the reverse order of their creation. */
export function deleteObjects(entries: Entry[]): Script {
  return lines(
    inBatches(entries.toReversed()).map((words) => sh`kubectl delete ${words} --ignore-not-found --wait=false`),
  );
}

/** What a user is told about dropped objects that nobody has agreed to delete. */
export function unprunedWarning(id: string, entries: Entry[]): string {
  return [
    `${id} no longer lists ${entries.map(describe).join(", ")}. Nobody has agreed to their deletion, so they stay.`,
    "Run `kubewright deployments update`, which asks (under Cloudify, set prune_unasked), or delete them yourself:",
    ...inBatches(entries).map((words) => `  kubectl delete ${words.join(" ")}`),
  ].join("\n");
}

export function unremovedWarning(id: string, release: ReleaseName): string {
  return [
    `${id} no longer has the ${describeRelease(release)}. Nobody has agreed to its removal, so it stays.`,
    "Run `kubewright deployments update`, which asks (under Cloudify, set prune_unasked), or remove it yourself:",
    `  helm -n ${release.namespace} uninstall ${release.name}`,
  ].join("\n");
}
