/** Starts a test pod on nodes, because a Node can be Ready while no pod can start on it. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import type { KubeNode } from "../kubernetes/nodes.js";
import type { Finding } from "../verify/findings.js";
import { tryPods } from "../verify/verify.js";

/** How long a failed result is reused at most. */
const FAILURE_SECONDS = 60;

/** The last results, by cluster and address, so that `serve` does not start pods at every poll. */
const remembered = new Map<string, { at: number; execution: string; finding: Finding }>();

/** Whether a pod starts on each node. A result is reused for `maxAgeSeconds`, unless a workflow has run since. */
export async function podStarts(
  cluster: Cluster,
  nodes: ClusterNode[],
  kubeNodes: KubeNode[] | "unknown" | "unasked",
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
  for (const [node, finding] of await tryPods(cluster, due, Array.isArray(kubeNodes) ? kubeNodes : undefined)) {
    remembered.set(keyOf(node), { at: Date.now(), execution, finding });
  }
  return new Map(nodes.map((node) => [node, remembered.get(keyOf(node))!.finding]));
}
