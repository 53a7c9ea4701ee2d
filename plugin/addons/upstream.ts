/** Adjusts the objects of a maker's manifest. */
import type { Cluster } from "../cluster/cluster.js";
import { MASTER_TAINT } from "../kubernetes/labels.js";
import { badManifest, type Container, type KubeObject } from "../kubernetes/objects.js";

export interface PodTemplate {
  metadata: { annotations?: Record<string, string> };
  spec: { containers: Container[]; tolerations?: object[]; priorityClassName?: string };
}

export function objectNamed(objects: KubeObject[], kind: string, name: string): KubeObject {
  const found = objects.find((object) => object.kind === kind && object.metadata.name === name);
  if (found) return found;
  throw badManifest("the pinned manifest", `it has no ${kind} ${name}.`, "Report this as a fault of kubewright.");
}

export const templateOf = (workload: KubeObject): PodTemplate => (workload.spec as { template: PodTemplate }).template;

/** For the taints that the inputs give these pools. Kubernetes' own still keep a pod off a node that is down. */
export function tolerationsFor(pools: Cluster["pools"]): object[] {
  const taints = pools.flatMap(({ settings, machines }) => [
    ...settings.taints,
    ...machines.flatMap(({ taints = [] }) => taints),
  ]);
  return [...new Set([MASTER_TAINT, ...taints].map(({ key }) => key))].map((key) => ({ key, operator: "Exists" }));
}

/** Lets a pod run on a master, as CoreDNS may, so that it also runs where all workers are tainted. */
export const masterTolerations = ({ pools }: Pick<Cluster, "pools">): object[] =>
  tolerationsFor(pools.filter(({ role }) => role === "master"));
