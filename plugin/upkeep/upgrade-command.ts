import type { ClusterNode } from "../cluster/cluster.js";
import { registrationOf } from "../kubeadm/config.js";

/**
 * The words after `kubeadm upgrade`. kubeadm reads the cluster's configuration from the cluster, but does not keep
 * what a node was made with: without its patches it would write the manifests anew, unpatched.
 */
export function upgradeArguments(node: ClusterNode, version: string): string[] {
  const { patches, ignoredChecks: waived } = registrationOf(node);
  const first = node.member.role === "master" && node.cluster.record.version !== version;
  // Our own checks stand in for CreateJob. It gives a pod 15 s, and needs a pause image that offline workers lack yet.
  const ignoredChecks = first && !waived.includes("all") ? [...waived, "CreateJob"] : waived;
  return [
    ...(first ? ["apply", "--yes", `v${version}`] : ["node"]),
    ...(patches ? [`--patches=${patches}`] : []),
    ...(ignoredChecks.length > 0 ? [`--ignore-preflight-errors=${ignoredChecks.join(",")}`] : []),
  ];
}
