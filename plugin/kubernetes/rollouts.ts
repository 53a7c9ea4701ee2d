/** Waits for the workloads among a list of objects. */
import type { Cluster } from "../cluster/cluster.js";
import { type Script, sh } from "../ssh/shell.js";
import type { KubeObject } from "./objects.js";
import { awaitPods } from "./readiness.js";

interface WorkloadSpec {
  selector?: { matchLabels?: Record<string, string> };
  updateStrategy?: { type?: string };
}

const specOf = (workload: KubeObject): WorkloadSpec => workload.spec ?? {};

/** Those that Kubernetes rolls out by itself. */
export function workloadsIn(objects: KubeObject[]): KubeObject[] {
  return objects.filter(
    (object) =>
      object.apiVersion === "apps/v1" &&
      ["Deployment", "DaemonSet", "StatefulSet"].includes(object.kind) &&
      specOf(object).updateStrategy?.type !== "OnDelete",
  );
}

/** The API path of a workload's pods. */
export function podsOf(workload: KubeObject): string {
  const labels = Object.entries(specOf(workload).selector?.matchLabels ?? {}).map((label) => label.join("="));
  return `/api/v1/namespaces/${workload.metadata.namespace ?? "default"}/pods?labelSelector=${labels.join(",")}`;
}

function rolledOut({ kind, metadata: { name, namespace = "default" } }: KubeObject): Script {
  return sh`kubectl -n ${namespace} rollout status ${`${kind.toLowerCase()}/${name}`} --timeout 10s`;
}

export async function awaitWorkloads(cluster: Cluster, objects: KubeObject[]): Promise<void> {
  for (const workload of workloadsIn(objects)) {
    await awaitPods(cluster, {
      what: workload.metadata.name,
      check: rolledOut(workload),
      pods: podsOf(workload),
      seconds: 600 + (workload.kind === "DaemonSet" ? 30 * cluster.nodes().length : 0),
    });
  }
}
