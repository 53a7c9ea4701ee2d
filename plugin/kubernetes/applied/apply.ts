/** Applies a set of objects, and prunes those that were dropped from it. */
import type { Cluster } from "../../cluster/cluster.js";
import { onMaster } from "../kubectl.js";
import { applyObjects, type KubeObject, serverSide } from "../objects.js";
import { pollFor } from "../../async/wait.js";
import { isKubewrightError } from "../../errors.js";
import { lines, sh } from "../../ssh/shell.js";
import { type AppliedSet, describe, entriesOf, inventoryName, inventoryObject } from "./inventory.js";
import { mayPrune, readSetState } from "./ownership.js";
import { deleteObjects, spareNamespaces, unprunedWarning } from "./prune.js";

/** Whether the cluster has, or should have, anything of this set. It costs no remote command. */
export function isInUse({ record }: Cluster, set: AppliedSet): boolean {
  return set.objects.length > 0 || Boolean(record.appliedSets?.includes(set.id));
}

export async function applySet(cluster: Cluster, set: AppliedSet): Promise<void> {
  if (!isInUse(cluster, set)) return;
  const { id } = set;
  const { logger } = cluster.ctx;
  const state = await readSetState(cluster, set);
  const wanted = entriesOf(set);

  if (wanted.length > 0) {
    await noteInUse(cluster, id, true);
    await ensureNamespace(cluster, set);
    // Until they are pruned, the dropped objects stay listed, so that an interrupted run loses none.
    await applyPatiently(cluster, id, [inventoryObject(id, [...wanted, ...state.prunable]), ...state.objects]);
  }
  const { prunable, released } = await spareNamespaces(cluster, id, state);
  for (const { entry, why } of released) logger.warn(`${describe(entry)} has left ${id}, but stays: ${why}.`);
  if (prunable.length > 0 && !mayPrune(cluster.ctx, set)) return logger.warn(unprunedWarning(id, prunable));
  if (wanted.length > 0 && state.prunable.length === 0) return;

  const settle =
    wanted.length > 0
      ? serverSide([inventoryObject(id, wanted)])
      : sh`kubectl -n kube-system delete configmap ${inventoryName(id)} --ignore-not-found`;
  await onMaster(cluster, `prune ${id}`, lines([deleteObjects(prunable), settle]));
  if (wanted.length === 0) await noteInUse(cluster, id, false);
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
