/** A Node can be Ready while no pod can start on it, and only trying one tells. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import type { KubeNode } from "../kubernetes/nodes.js";
import type { Finding } from "../verify/findings.js";
import { tryPods } from "../verify/verify.js";

/** A failure is tried again sooner. */
const FAILURE_SECONDS = 60;

/** By cluster and address. It spares the nodes a pod each time that `serve` polls; any other process starts empty. */
const remembered = new Map<string, { at: number; execution: string; finding: Finding }>();

/** What came of starting a pod on each node, now or within `maxAgeSeconds`. A workflow in between makes that void. */
export async function podStarts(
  cluster: Cluster,
  nodes: ClusterNode[],
  kubeNodes: KubeNode[] | undefined,
  maxAgeSeconds = 0,
): Promise<Map<ClusterNode, Finding>> {
  const keyOf = ({ member }: ClusterNode): string => `${cluster.record.id} ${member.address}`;
  const { lock } = cluster.record;
  const execution = `${lock.revisions.at(-1)} ${lock.execution}`;
  const isFresh = (node: ClusterNode): boolean => {
    const last = remembered.get(keyOf(node));
    const seconds = last?.finding.result === "passed" ? maxAgeSeconds : Math.min(maxAgeSeconds, FAILURE_SECONDS);
    return last?.execution === execution && Date.now() - last.at < seconds * 1000;
  };
  const due = nodes.filter((node) => !isFresh(node));
  for (const [node, finding] of await tryPods(cluster, due, kubeNodes)) {
    remembered.set(keyOf(node), { at: Date.now(), execution, finding });
  }
  return new Map(nodes.map((node) => [node, remembered.get(keyOf(node))!.finding]));
}
