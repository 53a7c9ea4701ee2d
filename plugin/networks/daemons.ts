/** Looks at the network's own pods. Traffic can flow without some of them, but then no NetworkPolicy is enforced. */
import { pollFor } from "../async/wait.js";
import type { Cluster } from "../cluster/cluster.js";
import { hasControl, listItems } from "../kubernetes/kubectl.js";
import { isStarting, isStuck, SYSTEM_PODS } from "../kubernetes/pod-troubles.js";
import type { Pod } from "../kubernetes/pods.js";
import type { Daemons } from "./network.js";
import { networkOf } from "./networks.js";

/** For a pod whose images are still being pulled. */
const LONGEST_SECONDS = 600;

const isReady = ({ status }: Pod): boolean =>
  Boolean(status.conditions?.some(({ type, status }) => type === "Ready" && status === "True"));

/** A pod that has ended, as after an eviction, has been replaced. */
const counts = ({ metadata, status }: Pod): boolean =>
  !metadata.deletionTimestamp && !["Failed", "Succeeded"].includes(status.phase ?? "");

/** The names of the network's programs that should be ready on that node, and are not. */
export function unreadyOn(node: string, pods: Pod[], { label, values, others = [] }: Daemons): string[] {
  const named = (name: string): Pod[] =>
    pods.filter((pod) => pod.spec.nodeName === node && pod.metadata.labels?.[label] === name && counts(pod));
  return [
    ...values.filter((name) => !named(name).some(isReady)),
    ...others.filter((name) => !named(name).every(isReady)),
  ];
}

/** By the name of each of these Nodes on which a pod of the network is not ready within that time, what is wrong. */
export async function daemonFaults(cluster: Cluster, nodes: string[], seconds: number): Promise<Map<string, string>> {
  const { settings, ctx } = cluster;
  const daemons = networkOf(settings).daemons?.(settings);
  const faults = new Map<string, string>();
  // Another deployment's cluster may have its network from elsewhere.
  if (!daemons || nodes.length === 0 || settings.existing || !(await hasControl(cluster))) return faults;
  const selector = `${daemons.label} in (${[...daemons.values, ...(daemons.others ?? [])].join(",")})`;
  const onNode = nodes.length === 1 ? `&fieldSelector=spec.nodeName=${nodes[0]}` : "";
  const path = `${SYSTEM_PODS}?labelSelector=${encodeURIComponent(selector)}${onNode}`;
  const began = Date.now();
  await pollFor(ctx.signal, LONGEST_SECONDS, async () => {
    const pods = await listItems<Pod>(cluster, "look at the network's pods", path);
    const waited = (Date.now() - began) / 1000;
    faults.clear();
    for (const node of nodes) {
      const unready = unreadyOn(node, pods, daemons).join(" and ");
      if (unready) faults.set(node, `The ${settings.network} network has no ready pod of ${unready} there.`);
    }
    const awaited = pods.filter((pod) => faults.has(pod.spec.nodeName ?? ""));
    const inTime = waited < seconds || (seconds >= 60 && awaited.some((pod) => isStarting(pod, waited)));
    return faults.size === 0 || !inTime || awaited.some((pod) => isStuck(pod, waited));
  });
  return faults;
}
