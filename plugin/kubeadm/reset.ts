import { findData } from "./etcd-data.js";
import { removeTimers } from "./timers.js";
import type { Host } from "../ssh/host.js";
import { KubewrightError } from "../errors.js";
import { removeCniConfig } from "../host/system/cni.js";
import { collectGarbage } from "../host/runtime/container-traces.js";
import { CRI_SOCKET } from "../host/runtime/containerd.js";
import { takeBackAllFiles } from "../host/system/extra-files.js";
import { lastLines } from "../ssh/redact.js";
import { type Script, sh, lines } from "../ssh/shell.js";
import { removeUserKubeconfigs } from "./user-kubeconfig.js";
import { removeAdminKubeconfig } from "./admin.js";
import { GENERATED, JOINED, STATE } from "./membership.js";
import { KUBELET_ARGS_FILE } from "./node-files.js";
import { CLEAN_UPS, RESET_PATHS } from "./node-kinds.js";
import { KEY_DRAFTS, KEY_FILE } from "../hardening/keyring.js";

/** Ends every container of Kubernetes at once. The kubelet must be stopped, or it starts them again. */
export const killContainers: Script = sh`for task in $(ctr -n k8s.io tasks ls -q 2>/dev/null); do
    ctr -n k8s.io tasks kill -a -s KILL "$task" >/dev/null 2>&1 &
  done; wait`;

/**
 * What `kubeadm reset` leaves behind. Others' packet filter rules stay. So does what belongs to the CNI networks that
 * the machine had before, such as podman's: their state, their bridge, and the chains that all CNI plugins share.
 */
const cleanNetwork = sh`${removeCniConfig}
  others=$(cat /etc/cni/net.d/* 2>/dev/null | grep -o '"name" *: *"[^"]*"' | cut -d'"' -f4)
  grep -qsF '"cni0"' /etc/cni/net.d/* || ip link delete cni0 2>/dev/null || true
  for link in ${CLEAN_UPS.flatMap(({ links = [] }) => links)} kube-ipvs0; do ip link delete "$link" 2>/dev/null || true; done
  chains=KUBE; [ -n "$others" ] || chains="$chains|CNI"
  for tool in iptables ip6tables; do
    rules=$("$tool-save" 2>/dev/null) || continue
    printf '%s\n' "$rules" | grep -Ev -e "(^:|-[Ajg] )($chains)" ${CLEAN_UPS.flatMap(({ rules }) => (rules ? ["-e", rules] : []))} | "$tool-restore" || true
  done
  [ -n "$others" ] || rm -rf /var/lib/cni
  for path in /var/lib/cni/*/*; do
    printf '%s\n' "\${path##*/}" | grep -qF -e "$others" || rm -rf -- "$path"
  done
  ${lines(CLEAN_UPS.map(({ remove }) => remove))}`;

/**
 * etcd's data is ours only on a machine that has had kubeadm's etcd. Only the manifest names its folder, and a reset
 * that is repeated no longer has the manifest.
 */
const DATA_NOTE = `${STATE}/etcd-data-dir`;
const noteEtcdData = sh`${findData}
  if [ -n "$image" ] || { [ ! -s ${DATA_NOTE} ] && grep -qs 'manifests/etcd.yaml$' ${GENERATED}; }; then
    printf '%s\n' "$data" >${DATA_NOTE}
  fi`;
const removeEtcdData = sh`if [ -s ${DATA_NOTE} ]; then
    data=$(cat ${DATA_NOTE}); rm -rf -- "$data/member" "$data/.restored" "$data/.old"
  fi
  rm -f ${DATA_NOTE}`;

const CERTIFICATES = [
  ...["ca", "apiserver", "apiserver-kubelet-client", "apiserver-etcd-client", "front-proxy-ca", "front-proxy-client"],
  ...["ca", "server", "peer", "healthcheck-client"].map((name) => `etcd/${name}`),
];

/** All that kubeadm writes in /etc/kubernetes. Its upgrades keep copies of etcd's data in tmp. */
const KUBEADM_FILES = [
  ...["admin", "super-admin", "kubelet", "bootstrap-kubelet", "controller-manager", "scheduler"].map(
    (name) => `${name}.conf`,
  ),
  ...["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"].map((name) => `manifests/${name}.yaml`),
  ...CERTIFICATES.flatMap((name) => [`pki/${name}.crt`, `pki/${name}.key`]),
  "pki/sa.key",
  "pki/sa.pub",
  "tmp",
].map((name) => `/etc/kubernetes/${name}`);

/** `kubeadm reset` empties these folders, whoever has put files there. What is left in them waits here meanwhile. */
const EMPTIED = ["manifests", "pki"];
const SPARED = `${STATE}/spared`;
const spareOthersFiles = sh`rmdir /etc/kubernetes/pki/etcd 2>/dev/null || true
  for name in ${EMPTIED}; do
    [ -n "$(ls -A "/etc/kubernetes/$name" 2>/dev/null)" ] || continue
    (umask 077; mkdir -p ${SPARED}); cp -a "/etc/kubernetes/$name/." ${SPARED}/"$name"
  done`;
const putBackOthersFiles = sh`for name in ${EMPTIED}; do
    if [ -d ${SPARED}/"$name" ]; then cp -a ${SPARED}/"$name/." "/etc/kubernetes/$name"; fi
  done
  rm -rf ${SPARED}; rmdir /etc/kubernetes/pki 2>/dev/null || true`;

/**
 * kubeadm only warns when it cannot remove a pod, as when the network's plugin needs a daemon that has just ended. Such
 * a pod's containers would keep their files and their environment. containerd's CRI learns of this by a restart.
 */
const removeLeftContainers = sh`left=$(ctr -n k8s.io containers ls -q 'labels."io.cri-containerd.kind"==container' 2>/dev/null || true)
  if [ -n "$left" ]; then
    ctr -n k8s.io tasks delete --force $left >/dev/null 2>&1 || true
    ctr -n k8s.io containers delete $left
    ${collectGarbage}
    systemctl restart containerd
  fi`;

/** Pods may have printed Secrets. Only the kubelet writes to these folders. */
const removePodLogs = sh`for folder in /var/log/pods/ /var/log/containers/; do
    if [ -d "$folder" ]; then find "$folder" -mindepth 1 -maxdepth 1 ! -name lost+found -exec rm -rf {} +; fi
  done`;

export const resetScript: Script = sh`mkdir -p ${STATE}
  ${noteEtcdData}
  rm -f ${JOINED} ${GENERATED} ${STATE}/applied-*
  ${lines(CLEAN_UPS.map(({ stop }) => stop))}
  ${removeTimers}
  systemctl stop kubelet 2>/dev/null || true
  ${takeBackAllFiles}
  ${removeAdminKubeconfig}
  ${removeUserKubeconfigs}
  rm -rf ${KUBEADM_FILES} ${KEY_FILE} ${KEY_DRAFTS}
  ${spareOthersFiles}
  status=0
  if command -v kubeadm >/dev/null; then
    systemctl start containerd || true
    ${killContainers}
    # The etcd member is removed through a healthy peer instead: from here that can hang or fail unnoticed.
    kubeadm reset --force --cri-socket ${CRI_SOCKET} --skip-phases remove-etcd-member || status=$?
  fi
  ${putBackOthersFiles}
  [ "$status" = 0 ] || exit "$status"
  ${removeEtcdData}
  ${removeLeftContainers}
  ${removePodLogs}
  rm -rf /etc/kubewright/etcd ${KUBELET_ARGS_FILE} ${RESET_PATHS}
  ${cleanNetwork}`;

/** Takes the machine out of its cluster, etcd's data included. The caller has made sure that it may. */
export async function resetNode(host: Host): Promise<void> {
  host.logger.info("Resetting the node");
  const { code, stdout, stderr } = await host.runDetached("reset", resetScript, { timeoutSeconds: 600 });
  if (code === 0) return;
  throw new KubewrightError({
    code: "reset-failed",
    host: host.address,
    message: lastLines(stdout + stderr, 8),
    advice: "Mend that, or reboot the machine, then run the command again.",
  });
}
