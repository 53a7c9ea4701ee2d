/** The kubelet's configuration, which kubeadm keeps in the cluster and hands to each node at its join and its upgrade. */
import { isDeepStrictEqual } from "node:util";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { writeChanged } from "../host/system/files.js";
import { type Script, sh } from "../ssh/shell.js";
import { cgroupSettings, SYSTEMD_RESOLV_CONF, withoutSystemdResolver } from "./config.js";
import { parseDocument, toYaml } from "../settings/kubeadm-documents.js";
import { kubeletFiles } from "./node-files.js";

export const KUBELET_CONFIG = "/var/lib/kubelet/config.yaml";

/** Mends what would stop the next kubelet to read it: another machine's resolver, or a refusal of cgroup v1. */
export async function mendSharedKubeletConfig(cluster: Cluster): Promise<void> {
  const read = sh`kubectl -n kube-system get configmap kubelet-config -o 'jsonpath={.data.kubelet}'`;
  const stored = parseDocument(await onMaster(cluster, "read the kubelets' configuration", read));
  const mended = { ...withoutSystemdResolver(stored), ...cgroupSettings(cluster.settings) };
  if (!stored.kind || isDeepStrictEqual(stored, mended)) return;
  const patch = JSON.stringify({ data: { kubelet: toYaml([mended]) } });
  const write = sh`printf %s ${patch} | kubectl -n kube-system patch configmap kubelet-config --type merge --patch-file /dev/stdin`;
  await onMaster(cluster, "store the kubelets' configuration", write);
}

/**
 * For after kubeadm has written the node's configuration from the cluster's, which may name systemd-resolved's file
 * because the first master had it. On a machine without that file, no pod could start.
 */
export const dropForeignResolver: Script = sh`if [ ! -e ${SYSTEMD_RESOLV_CONF} ] && grep -qsxF ${`resolvConf: ${SYSTEMD_RESOLV_CONF}`} ${KUBELET_CONFIG}; then
  sed -i '/^resolvConf: /d' ${KUBELET_CONFIG}
  systemctl try-restart kubelet
fi`;

/** Before `kubeadm upgrade` on this node. The configuration of a cluster that was made elsewhere is not ours to change. */
export async function prepareKubeletConfig(node: ClusterNode): Promise<void> {
  const { cluster, member, host } = node;
  const { existing, ignore_checks: waived } = cluster.settings;
  if (!existing && member.role === "master") await mendSharedKubeletConfig(cluster);
  if (!existing || !waived.includes("cgroups")) return;
  const files = kubeletFiles(node).map((file) => ({ ...file, restart: undefined }));
  await host.run("allow cgroup v1", writeChanged(files));
}
