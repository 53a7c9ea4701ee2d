/** Reads the objects of an applied set from the cluster. */
import type { Cluster } from "../../cluster/cluster.js";
import { attemptOnMaster, failureOf, onMaster, printJson } from "../kubectl.js";
import { type KubeObject, objectsIn } from "../objects.js";
import { lines, sh } from "../../ssh/shell.js";
import { type Entry, entryOf, keyOf } from "./inventory.js";

export class LiveObjects {
  private readonly byKey: Map<string, KubeObject>;

  constructor(objects: KubeObject[]) {
    this.byKey = new Map(objects.map((object) => [keyOf(entryOf(object)), object]));
  }

  /** Manifests often give a cluster-wide object a namespace, which the server drops. */
  find(entry: Entry): KubeObject | undefined {
    const clusterWide = this.byKey.get(keyOf({ ...entry, namespace: undefined }));
    return clusterWide && !clusterWide.metadata.namespace ? clusterWide : this.byKey.get(keyOf(entry));
  }

  liveOf(object: KubeObject): KubeObject | undefined {
    return this.find(entryOf(object));
  }
}

/** Reads each in the version that its manifest has. */
export async function readLive(
  cluster: Cluster,
  id: string,
  objects: KubeObject[],
  { managedFields = false } = {},
): Promise<LiveObjects> {
  const step = `read the objects of ${id}`;
  const items = objects.map(({ apiVersion, kind, metadata: { name, namespace } }) => ({
    apiVersion,
    kind,
    metadata: { name, namespace },
  }));
  const script = sh`${printJson({ apiVersion: "v1", kind: "List", items })} | kubectl get --ignore-not-found -o json -f -${managedFields && sh` --show-managed-fields`}`;
  const outcome = await attemptOnMaster(cluster, step, script);
  // kubectl prints what it has found even if a kind is not defined yet. Any other error would hide an object.
  const errors = outcome.stderr.split("\n").filter((line) => /^(?:error|unable)/i.test(line));
  const onlyNewKinds =
    outcome.stderr.includes("no matches for kind") && errors.every((line) => line.includes("no matches for kind"));
  if (outcome.code !== 0 && !onlyNewKinds) throw failureOf(step, outcome);
  return new LiveObjects(objectsIn(outcome.stdout));
}

/** kubectl's words for these objects, one list for each kind and namespace. */
export function inBatches(entries: Entry[]): string[][] {
  const batches = new Map<string, string[]>();
  for (const entry of entries) {
    const { group, kind, namespace = "default", name } = entry;
    const key = keyOf({ ...entry, name: "" });
    const words = batches.get(key) ?? ["-n", namespace];
    words.push(`${kind}${group && `.${group}`}/${name}`);
    batches.set(key, words);
  }
  return [...batches.values()];
}

/** Reads objects of which only the inventory knows. One whose kind no longer exists has gone with it. */
export async function readEntries(cluster: Cluster, id: string, entries: Entry[]): Promise<LiveObjects> {
  if (entries.length === 0) return new LiveObjects([]);
  const reads = inBatches(entries).map(
    (words) => sh`if ! said=$(kubectl get ${words} --ignore-not-found -o json 2>&1 >&3); then
      case $said in *"have a resource type"* | *"could not find the requested resource"*) ;; *) echo "$said" >&2; exit 1 ;; esac
    fi 3>&1
    echo ---`,
  );
  const output = await onMaster(cluster, `read what ${id} no longer lists`, lines(reads));
  return new LiveObjects(output.split(/^---$/m).flatMap(objectsIn));
}

/** Every object in the namespace, or nothing if some kind cannot be listed. */
export async function readNamespace(cluster: Cluster, namespace: string): Promise<KubeObject[] | undefined> {
  const script = sh`kinds=$(kubectl api-resources --namespaced --verbs list,delete -o name)
    kubectl -n ${namespace} get "$(printf '%s\n' "$kinds" | grep -vx -e events -e events.events.k8s.io | paste -sd,)" -o json`;
  const { code, stdout } = await attemptOnMaster(cluster, `look into the namespace ${namespace}`, script);
  return code === 0 ? objectsIn(stdout) : undefined;
}
