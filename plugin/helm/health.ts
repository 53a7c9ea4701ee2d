/** Whether a release is deployed, and its workloads are ready. */
import type { Cluster } from "../cluster/cluster.js";
import { type ControlOptions, listItems, onMaster, printJson } from "../kubernetes/kubectl.js";
import { type KubeObject, objectsIn } from "../kubernetes/objects.js";
import { describeFailingPods } from "../kubernetes/pod-troubles.js";
import type { Pod } from "../kubernetes/pods.js";
import { podsOf, workloadsIn } from "../kubernetes/rollouts.js";
import { sh } from "../ssh/shell.js";
import type { History } from "./history.js";

/** Why the release is not deployed, if it is not. */
export function releaseFault({ last }: History): string | undefined {
  if (!last) return "it is not installed";
  return last.status === "deployed" ? undefined : `its revision ${last.number} is ${last.status}`;
}

interface Counts {
  spec: { replicas?: number };
  status?: { readyReplicas?: number; numberReady?: number; desiredNumberScheduled?: number };
}

/** A phrase for each workload that is missing or lacks pods. */
export async function unreadyWorkloads(
  cluster: Cluster,
  objects: KubeObject[],
  options?: ControlOptions,
): Promise<string[]> {
  const items = workloadsIn(objects).map(({ apiVersion, kind, metadata: { name, namespace } }) => ({
    apiVersion,
    kind,
    metadata: { name, namespace },
  }));
  if (items.length === 0) return [];
  const script = sh`${printJson({ apiVersion: "v1", kind: "List", items })} | kubectl get --ignore-not-found -o json -f -`;
  const named = ({ kind, metadata }: KubeObject): string => `${kind} ${metadata.namespace}/${metadata.name}`;
  const live = objectsIn(await onMaster(cluster, "look at a release's workloads", script, options));
  return items.map(named).flatMap((name) => {
    const found = live.find((object) => named(object) === name) as (KubeObject & Counts) | undefined;
    if (!found) return `${name} is missing`;
    const wanted = found.spec.replicas ?? found.status?.desiredNumberScheduled ?? 0;
    const ready = found.status?.readyReplicas ?? found.status?.numberReady ?? 0;
    return ready < wanted ? `${name} has ${ready} of ${wanted} pods ready` : [];
  });
}

/** Helm says only that its time ran out. The pods of the release's workloads, Jobs and hooks say why. */
export async function explainFailure(cluster: Cluster, objects: KubeObject[]): Promise<string[]> {
  const jobs = objects.filter(({ kind }) => kind === "Job").map(({ metadata }) => metadata);
  const paths = [
    ...workloadsIn(objects).map(podsOf),
    ...jobs.map((job) => `/api/v1/namespaces/${job.namespace}/pods?labelSelector=job-name=${job.name}`),
  ];
  const pods: Pod[] = [];
  for (const path of paths)
    pods.push(...(await listItems<Pod>(cluster, "look at the pods", path, { patienceSeconds: 0 })));
  return describeFailingPods(cluster, pods);
}
