/** Explains why pods do not run, from their status, events and logs. */
import { lastLines, redact } from "../ssh/redact.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import type { Cluster } from "../cluster/cluster.js";
import { attemptOnMaster, listItems, unlessApiDown } from "./kubectl.js";
import type { Pod, ContainerStatus } from "./pods.js";

export const SYSTEM_PODS = "/api/v1/namespaces/kube-system/pods";
/** Neither nodes nor DNS need the GPUs' device plugin or a probe pod, so their troubles do not end a wait. */
export const VITAL_PODS = `${SYSTEM_PODS}?labelSelector=app.kubernetes.io/name!=kubewright-nvidia-device-plugin,!kubewright.io/verify`;

const QUOTED_PODS = 4;
const QUOTED_LINES = 6;

export function listVitalPods(cluster: Cluster): Promise<Pod[]> {
  return listItems<Pod>(cluster, "look at the pods", VITAL_PODS);
}

const containersOf = ({ status }: Pod): ContainerStatus[] => [
  ...(status.initContainerStatuses ?? []),
  ...(status.containerStatuses ?? []),
];

/** The controller manager and the scheduler end whenever the API is away for 10 s, and recover. With a wrong argument they end at once. */
function lostItsLease({ name, lastState }: ContainerStatus): boolean {
  const ran = lastState?.terminated;
  if (!ran || !["kube-controller-manager", "kube-scheduler"].includes(name)) return false;
  return Date.parse(ran.finishedAt) - Date.parse(ran.startedAt) >= 10_000;
}

/** Whether the pod has a trouble that waiting will not mend. */
export function isStuck(pod: Pod, waitedSeconds: number): boolean {
  return containersOf(pod).some((container) => {
    const { reason = "", message = "" } = container.state?.waiting ?? {};
    if (/ImagePull|InvalidImageName|ErrImageNeverPull/.test(reason))
      return waitedSeconds > 90 || /not found|denied|unauthorized|InvalidImageName/i.test(reason + message);
    return (
      reason === "CrashLoopBackOff" && container.restartCount >= 4 && waitedSeconds > 120 && !lostItsLease(container)
    );
  });
}

/** Whether this is a pod that the node's network may need, such as kube-proxy, and it is still on its way. */
export function isStarting(pod: Pod, waitedSeconds: number): boolean {
  const untried = containersOf(pod).every(({ restartCount }) => restartCount === 0);
  return pod.spec.hostNetwork === true && pod.status.phase === "Pending" && untried && !isStuck(pod, waitedSeconds);
}

interface Trouble {
  text: string;
  /** Prints the container's last lines, or else what the kubelet last said of the pod. */
  quote?: Script;
}

function troubleOf(pod: Pod): Trouble | undefined {
  const { name, namespace, deletionTimestamp } = pod.metadata;
  if (deletionTimestamp || pod.status.phase === "Succeeded") return undefined;
  if (!pod.spec.nodeName) {
    const said = pod.status.conditions?.find(({ type }) => type === "PodScheduled")?.message;
    return { text: `${namespace}/${name} is on no node: ${said ?? "no scheduler has looked at it"}` };
  }
  const container = containersOf(pod).find(({ ready, state }) => !ready && state?.terminated?.exitCode !== 0);
  if (!container) return undefined;
  const { waiting, terminated } = container.state ?? {};
  const idle = terminated ? `ended with status ${terminated.exitCode}` : "is not ready";
  const state = waiting ? `${waiting.reason ?? ""} ${waiting.message ?? ""}`.trim() : `${container.name} ${idle}`;
  const kubectl = sh`kubectl --request-timeout 10s -n ${namespace}`;
  const warnings = `involvedObject.name=${name},type=Warning`;
  // The log of a container that waits to be restarted is that of its last run.
  const quote =
    waiting && container.restartCount === 0 && !container.lastState?.terminated
      ? sh`${kubectl} get events --field-selector ${warnings} -o 'jsonpath={range .items[*]}{.message}{"\n"}{end}' | tail -n 1`
      : sh`${kubectl} logs ${name} -c ${container.name} --tail ${QUOTED_LINES}`;
  return { text: `${namespace}/${name} on ${pod.spec.nodeName}: ${state}`, quote };
}

/** A paragraph for each pod that is not ready. The first few are quoted, by one command on a master. */
export async function describeFailingPods(cluster: Cluster, pods: Pod[]): Promise<string[]> {
  const restarts = (pod: Pod): number => containersOf(pod).reduce((sum, each) => sum + each.restartCount, 0);
  const troubles = [...pods].sort((a, b) => restarts(b) - restarts(a)).flatMap((pod) => troubleOf(pod) ?? []);
  if (troubles.length === 0) return [];
  const shown = troubles.slice(0, QUOTED_PODS);
  const script = lines(shown.map(({ quote }) => sh`${quote && sh`{ ${quote}; } 2>&1 || :;`} printf '\0'`));
  const asked = attemptOnMaster(cluster, "read the pods' last lines", script, { patienceSeconds: 0 });
  const quotes = (await unlessApiDown(asked))?.stdout.split("\0") ?? [];
  const paragraphs = shown.map(({ text }, index) => {
    const quote = lastLines(redact(quotes[index] ?? ""), QUOTED_LINES).replace(/^(.{1,400}).*/gm, "  | $1");
    return quote ? `${text}\n${quote}` : text;
  });
  const more = troubles.length - shown.length;
  return more > 0 ? [...paragraphs, `${more} more pods are not ready.`] : paragraphs;
}
