/** Finds the objects of a Helm release that were edited or deleted by hand, and puts them back without a new revision. */
import type { Cluster } from "../../cluster/cluster.js";
import { isSatisfied } from "../../helm/manifest.js";
import { lines, sh } from "../../ssh/shell.js";
import { onMaster } from "../kubectl.js";
import { type KubeObject, objectsIn, serverSide } from "../objects.js";
import { withControlledFields } from "./controlled-fields.js";
import { LiveObjects, readLive } from "./live.js";

export interface ObjectDrift {
  missing: KubeObject[];
  edited: KubeObject[];
}

/** Under Helm's own name, so that its next upgrade owns the fields as before. */
const MANAGER = "helm";

/** A Job or a bare Pod may be deleted when it has ended, and must not run again. */
const lasting = (objects: KubeObject[]): KubeObject[] => objects.filter(({ kind }) => kind !== "Job" && kind !== "Pod");

function essence({ metadata: { labels, annotations }, ...object }: KubeObject): object {
  return { ...object, status: null, labels, annotations };
}

const matches = (wanted: KubeObject, live: KubeObject | undefined): boolean =>
  live === undefined || isSatisfied(essence(wanted), essence(live));

export async function missingObjects(cluster: Cluster, id: string, objects: KubeObject[]): Promise<KubeObject[]> {
  if (lasting(objects).length === 0) return [];
  const live = await readLive(cluster, id, lasting(objects));
  return lasting(objects).filter((object) => !live.liveOf(object));
}

export async function objectDrift(cluster: Cluster, id: string, all: KubeObject[]): Promise<ObjectDrift> {
  const objects = lasting(all);
  if (objects.length === 0) return { missing: [], edited: [] };
  const live = await readLive(cluster, id, objects, { managedFields: true });
  const missing = objects.filter((object) => !live.liveOf(object));
  const suspects = objects
    .map((object) => withControlledFields(object, live.liveOf(object)))
    .filter((object) => !matches(object, live.liveOf(object)));
  if (suspects.length === 0) return { missing, edited: [] };
  // The server rewrites values, such as 0.5 to 500m, so only a trial tells. One that it refuses cannot be put back.
  const trials = suspects.map(
    (object) => sh`${serverSide([object], MANAGER)} --dry-run=server -o json 2>/dev/null || :; echo ---`,
  );
  const output = await onMaster(cluster, `try applying ${id}`, lines(trials));
  const tried = new LiveObjects(output.split(/^---$/m).flatMap(objectsIn));
  const edited = suspects.filter((object) => {
    const [is, would] = [live.liveOf(object), tried.liveOf(object)];
    return would !== undefined && !matches(would, is);
  });
  return { missing, edited };
}

export async function restoreObjects(cluster: Cluster, id: string, objects: KubeObject[]): Promise<void> {
  await onMaster(cluster, `restore the objects of ${id}`, serverSide(objects, MANAGER));
}
