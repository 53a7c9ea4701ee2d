/** Runs `kubeadm upgrade` on one node. */
import { pollFor } from "../async/wait.js";
import type { ClusterNode } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { kubeletVersionOf } from "../health/status.js";
import { publishMaster } from "../kubeadm/admin.js";
import { registrationOf } from "../kubeadm/config.js";
import { dropForeignResolver, prepareKubeletConfig } from "../kubeadm/kubelet-config.js";
import { recordGenerated, STATE } from "../kubeadm/membership.js";
import { runKubeadm } from "../kubeadm/run.js";
import { findNode } from "../kubernetes/nodes.js";
import { sh } from "../ssh/shell.js";
import { awaitMaster } from "../update/downtime.js";
import { applyProxyOverrides } from "../kubeadm/kube-proxy.js";

/** Names the execution in which kubeadm last upgraded this node. */
const UPGRADED = `${STATE}/upgraded`;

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

export async function runKubeadmUpgrade(node: ClusterNode, version: string, packageVersion?: string): Promise<void> {
  const { cluster, member, host } = node;
  const words = upgradeArguments(node, version);
  await prepareKubeletConfig(node);
  host.logger.info(`Running kubeadm upgrade ${words[0]}`);
  // kubeadm finishes even if the engine is killed. A second run would restart the control plane again.
  const { executionId } = cluster.ctx;
  const script = sh`grep -qsxF ${executionId} ${UPGRADED} || kubeadm upgrade ${words}
    ${dropForeignResolver}
    ${recordGenerated}
    echo ${executionId} >${UPGRADED}`;
  await runKubeadm(node, "kubeadm upgrade", script);
  await cluster.change((record) => Object.assign(record, { version, packageVersion }));
  if (member.role !== "master") return;
  // kubeadm has renewed the certificates.
  await publishMaster(node);
  await awaitMaster(node);
  await applyProxyOverrides(cluster);
}

/** Returns the time of the restart in milliseconds, by the machine's own clock. */
export async function restartKubelet({ host }: ClusterNode): Promise<number> {
  const script = sh`systemctl daemon-reload; systemctl restart kubelet; date +%s.%N`;
  return parseFloat(await host.run("restart the kubelet", script)) * 1000;
}

export async function awaitKubeletVersion(node: ClusterNode, version: string): Promise<void> {
  const { cluster, member } = node;
  if (await pollFor(cluster.ctx.signal, 600, async () => kubeletVersionOf(await findNode(node)) === version)) return;
  throw new KubewrightError({
    code: "kubelet-silent",
    host: member.address,
    message: `Its Node does not report the kubelet ${version}.`,
    advice: "Read `journalctl -u kubelet` and `systemctl cat kubelet` on the machine, then resume the execution.",
  });
}
