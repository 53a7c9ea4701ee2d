/** Applies a set of objects, and prunes those that were dropped from it. */
import type { Cluster } from "../cluster/cluster.js";
import { onMaster } from "../cluster/control.js";
import { applyObjects, type KubeObject, serverSide } from "../cluster/objects.js";
import { pollFor } from "../cluster/wait.js";
import { isKubewrightError } from "../errors.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import {
  type AppliedSet,
  describe,
  droppedFrom,
  entriesIn,
  entriesOf,
  type Entry,
  inventoryName,
  inventoryObject,
  marked,
  SET_ANNOTATION,
} from "./inventory.js";

/** Whether the cluster has, or should have, anything of this set. It costs no remote command. */
export function isInUse({ record }: Cluster, set: AppliedSet): boolean {
  return set.objects.length > 0 || Boolean(record.appliedSets?.includes(set.id));
}

export async function applySet(cluster: Cluster, set: AppliedSet): Promise<void> {
  if (!isInUse(cluster, set)) return;
  const { id, objects } = set;
  const read = sh`kubectl -n kube-system get configmap ${inventoryName(id)} --ignore-not-found -o json`;
  const stored = (await onMaster(cluster, `read the inventory of ${id}`, read)).trim();
  const dropped = droppedFrom(entriesIn(stored ? (JSON.parse(stored) as KubeObject) : undefined), set);
  const wanted = entriesOf(set);

  if (objects.length > 0) {
    await noteInUse(cluster, id, true);
    // Until they are pruned, the dropped objects stay listed, so that an interrupted run loses none.
    await applyPatiently(cluster, id, [inventoryObject(id, [...wanted, ...dropped]), ...marked(set)]);
    if (dropped.length === 0) return;
  }
  for (const entry of dropped.filter(({ keep }) => keep)) {
    cluster.ctx.logger.warn(`${describe(entry)} is no longer listed, but may hold data. Delete it yourself.`);
  }
  const pruned = dropped.filter(({ keep }) => !keep).reverse();
  const settle =
    objects.length > 0
      ? serverSide([inventoryObject(id, wanted)])
      : sh`kubectl -n kube-system delete configmap ${inventoryName(id)} --ignore-not-found`;
  await onMaster(cluster, `prune ${id}`, lines([...pruned.map((entry) => prune(id, entry)), settle]));
  if (objects.length === 0) await noteInUse(cluster, id, false);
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

/** An object whose kind no longer exists has gone with it. */
function prune(id: string, { group, kind, namespace = "default", name }: Entry): Script {
  const object = ["-n", namespace, `${kind}${group && `.${group}`}/${name}`, "--ignore-not-found"];
  const owner = `jsonpath=set={.metadata.annotations.${SET_ANNOTATION.replaceAll(".", "\\.")}}`;
  return sh`if said=$(kubectl get ${object} -o ${owner} 2>&1); then
      if printf '%s\n' "$said" | grep -qxF ${`set=${id}`}; then kubectl delete ${object} --wait=false; fi
    else
      case $said in *"have a resource type"* | *"could not find the requested resource"*) ;; *) echo "$said" >&2; exit 1 ;; esac
    fi`;
}
