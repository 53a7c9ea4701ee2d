import type { ManagedFile } from "../system/files.js";
import { keepsSwap, sysctlPath } from "../system/kernel.js";
import type { HostSpec } from "../system/spec.js";

/**
 * The RPM's unit reads /etc/sysconfig/kubelet, not /etc/default/kubelet. The sysctls are applied again because ufw
 * and network managers set their own after systemd has. Swap goes off again because cloud agents add theirs at boot.
 */
export function kubeletDropIn(spec: HostSpec): ManagedFile {
  return {
    path: "/etc/systemd/system/kubelet.service.d/20-kubewright.conf",
    content: `[Unit]
After=containerd.service

[Service]
EnvironmentFile=-/etc/default/kubelet
ExecStartPre=-/lib/systemd/systemd-sysctl ${sysctlPath}
${keepsSwap(spec) ? "" : "ExecStartPre=-/sbin/swapoff -a\n"}`,
  };
}

/**
 * Containers inherit this limit on open files. containerd 2 leaves it at systemd's 1024, too few for databases and
 * proxies. containerd 1 sets it to infinity, for which some programs allocate memory until they are killed.
 */
export const containerdDropIn: ManagedFile = {
  path: "/etc/systemd/system/containerd.service.d/20-kubewright.conf",
  content: "[Service]\nLimitNOFILE=1048576\n",
  restart: "containerd",
};

/** For a kubelet that came without a package. It reads the files that kubeadm writes. */
export const kubeletUnit: ManagedFile = {
  path: "/etc/systemd/system/kubelet.service",
  content: `[Unit]
Description=Kubernetes node agent
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/env kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
SyslogIdentifier=kubelet
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
`,
};

/** KillMode=process lets containers outlive a restart of the daemon. */
export const containerdUnit: ManagedFile = {
  path: "/etc/systemd/system/containerd.service",
  content: `[Unit]
Description=containerd
After=network.target local-fs.target

[Service]
Type=notify
ExecStart=/usr/local/bin/containerd
Restart=always
RestartSec=5
Delegate=yes
KillMode=process
OOMScoreAdjust=-999
LimitNPROC=infinity
LimitCORE=infinity
TasksMax=infinity

[Install]
WantedBy=multi-user.target
`,
  restart: "containerd",
};
