/** The pods on a node, and what a drain would cost them. The rules are those of `kubectl drain`. */
import { KubewrightError } from "../errors.js";

export interface ContainerStatus {
  name: string;
  ready?: boolean;
  restartCount: number;
  state?: { waiting?: { reason?: string; message?: string }; terminated?: { exitCode: number } };
  lastState?: { terminated?: { startedAt: string; finishedAt: string } };
}

export interface Pod {
  metadata: {
    name: string;
    namespace: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    ownerReferences?: { kind: string; controller?: boolean }[];
    deletionTimestamp?: string;
  };
  spec: { nodeName?: string; hostNetwork?: boolean; volumes?: { name: string; emptyDir?: object }[] };
  status: {
    phase?: string;
    conditions?: { type: string; status: string; message?: string }[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export const podsOnPath = (node: string): string => `/api/v1/pods?fieldSelector=spec.nodeName=${node}`;

export const podName = ({ metadata }: Pod): string => `${metadata.namespace}/${metadata.name}`;

const controllerOf = ({ metadata }: Pod): string | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller)?.kind;

/** Static pods and those of DaemonSets stay through a drain. */
export function isEvictable(pod: Pod): boolean {
  return controllerOf(pod) !== "DaemonSet" && pod.metadata.annotations?.["kubernetes.io/config.mirror"] === undefined;
}

/** On a pod of kubewright's, this says that its emptyDir volumes hold nothing that it cannot make again. */
export const SCRATCH_ONLY = "kubewright.io/scratch-only";

const hasLocalData = ({ metadata, spec }: Pod): boolean =>
  metadata.annotations?.[SCRATCH_ONLY] !== "true" && Boolean(spec.volumes?.some(({ emptyDir }) => emptyDir));

export interface DrainCost {
  /** Nothing recreates these. */
  unmanaged: string[];
  /** These lose the content of their emptyDir volumes. */
  withLocalData: string[];
}

/** kubectl drain refuses such a pod, although it is being deleted already. */
export const isUnmanagedAndEnding = (pod: Pod): boolean =>
  !controllerOf(pod) && Boolean(pod.metadata.deletionTimestamp);

const hasEnded = ({ metadata, status }: Pod): boolean =>
  Boolean(metadata.deletionTimestamp) || ["Succeeded", "Failed"].includes(status.phase ?? "");

/** A pod that has finished, or is being deleted, has nothing to lose. */
export function drainCost(pods: Pod[]): DrainCost {
  const evicted = pods.filter((pod) => isEvictable(pod) && !hasEnded(pod));
  return {
    unmanaged: evicted.filter((pod) => !controllerOf(pod)).map(podName),
    withLocalData: evicted.filter(hasLocalData).map(podName),
  };
}

export function describeCost(address: string, { unmanaged, withLocalData }: DrainCost): string[] {
  return [
    unmanaged.length > 0 && `${address}: these pods are deleted, and nothing recreates them: ${unmanaged.join(", ")}.`,
    withLocalData.length > 0 && `${address}: these pods lose their emptyDir data: ${withLocalData.join(", ")}.`,
  ].filter((sentence) => sentence !== false);
}

/** Refuses, for all the machines at once, the pods that have no controller. */
export function refuseUnmanaged(costs: { address: string; cost: DrainCost }[]): void {
  const faults = costs.flatMap(({ address, cost: { unmanaged } }) =>
    unmanaged.length > 0 ? `${address}: ${unmanaged.join(", ")}` : [],
  );
  if (faults.length === 0) return;
  throw new KubewrightError({
    code: "drain-refused",
    message: ["A drain would delete pods that have no controller, and nothing would recreate them.", ...faults].join(
      "\n  ",
    ),
    advice: "Delete or move those pods yourself, or set force to have them deleted. They were left running.",
  });
}
