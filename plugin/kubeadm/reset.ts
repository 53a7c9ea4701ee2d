import { findData } from "../backup/etcd-data.js";
import { removeTimer } from "../backup/timer.js";
import type { Host } from "../ssh/host.js";
import { KubewrightError } from "../errors.js";
import { CRI_SOCKET } from "../host/containerd.js";
import { ROUTES_UNIT, ROUTES_FILES } from "../network/routed.js";
import { lastLines } from "../ssh/redact.js";
import { type Script, sh } from "../ssh/shell.js";
import { removeUserKubeconfigs } from "../update/viewer.js";
import { removeAdminKubeconfig } from "./admin.js";
import { GENERATED, JOINED, STATE } from "./membership.js";
import { KEEPALIVED_CONF, KUBELET_ARGS_FILE } from "./node-files.js";

/** Ends every container of Kubernetes at once. The kubelet must be stopped, or it starts them again. */
export const killContainers: Script = sh`for task in $(ctr -n k8s.io tasks ls -q 2>/dev/null); do
    ctr -n k8s.io tasks kill -a -s KILL "$task" >/dev/null 2>&1 &
  done; wait`;

/** What `kubeadm reset` leaves behind. Others' packet filter rules stay. */
const cleanNetwork = sh`for link in cni0 weave datapath vxlan-6784 flannel.1 kube-ipvs0; do ip link delete "$link" 2>/dev/null || true; done
  ip route flush proto 77 2>/dev/null || true
  for tool in iptables ip6tables; do
    rules=$("$tool-save" 2>/dev/null) || continue
    printf '%s\n' "$rules" | grep -Ev '(^:|-[Ajg] )(KUBE|CNI|WEAVE|KUBEWRIGHT)-?|kubewright-routed' | "$tool-restore" || true
  done
  rm -rf /etc/cni/net.d/* /var/lib/cni /var/lib/weave`;

/** Only etcd's manifest names its data folder, and a reset that is repeated no longer has the manifest. */
const DATA_NOTE = `${STATE}/etcd-data-dir`;
const noteEtcdData = sh`${findData}
  if [ "$data" != /var/lib/etcd ]; then mkdir -p ${STATE}; printf '%s\n' "$data" >${DATA_NOTE}; fi`;
const removeEtcdData = sh`if [ -s ${DATA_NOTE} ]; then rm -rf -- "$(cat ${DATA_NOTE})/member"; fi
  rm -rf /var/lib/etcd/member ${DATA_NOTE}`;

/** Takes the machine out of its cluster, etcd's data included. The caller has made sure that it may. */
export async function resetNode(host: Host): Promise<void> {
  host.logger.info("Resetting the node");
  // The etcd member is removed through a healthy peer instead: from here that can hang or fail unnoticed.
  const script = sh`rm -f ${JOINED} ${GENERATED} ${STATE}/applied-*
    systemctl disable --now ${ROUTES_UNIT} 2>/dev/null || true
    ${removeTimer}
    if grep -qs 'vrrp_instance kubewright' ${KEEPALIVED_CONF}; then systemctl disable --now keepalived; rm ${KEEPALIVED_CONF}; fi
    systemctl stop kubelet 2>/dev/null || true
    ${noteEtcdData}
    rm -f /etc/kubernetes/manifests/*.yaml
    ${removeAdminKubeconfig}
    ${removeUserKubeconfigs}
    rm -f /etc/kubernetes/admin.conf
    if command -v kubeadm >/dev/null; then
      systemctl start containerd || true
      ${killContainers}
      kubeadm reset --force --cri-socket ${CRI_SOCKET} --skip-phases remove-etcd-member --cleanup-tmp-dir
    fi
    find /etc/kubernetes -mindepth 1 -maxdepth 1 \( -name '*.conf' -o -name pki -o -name tmp \) -exec rm -rf {} + 2>/dev/null || true
    ${removeEtcdData}
    rm -rf /etc/kubewright/etcd ${KUBELET_ARGS_FILE} ${ROUTES_FILES}
    ${cleanNetwork}`;
  const { code, stdout, stderr } = await host.runDetached("reset", script, { timeoutSeconds: 600 });
  if (code === 0) return;
  throw new KubewrightError({
    code: "reset-failed",
    host: host.address,
    message: lastLines(stdout + stderr, 8),
    advice: "Mend that, or reboot the machine, then run the command again.",
  });
}
