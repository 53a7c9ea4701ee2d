/** The files that a node needs before kubeadm runs, apart from those of its Host. */
import { createHash } from "node:crypto";
import type { ClusterNode } from "../cluster/cluster.js";
import type { AnyFile, ManagedFile } from "../host/system/files.js";
import { documentOf } from "../settings/kubeadm-inputs.js";
import { suppliedFiles } from "./supplied-files.js";

export const KUBELET_ARGS_FILE = "/etc/kubewright/kubelet.env";

export function kubeletFiles({ cluster: { settings }, member, pool }: ClusterNode): ManagedFile[] {
  const hasResolver = settings.dns_enabled || documentOf(settings.kubeadm_config, "KubeletConfiguration").clusterDNS;
  const args = {
    "node-ip": member.nodeAddress,
    "hostname-override": member.name,
    ...(settings.external_cloud_provider ? { "cloud-provider": "external" } : {}),
    ...(hasResolver ? {} : { "cluster-dns": "" }),
    // The kubelets of a cluster that was made elsewhere take their configuration from there, so this needs a flag.
    ...(settings.existing && settings.ignore_checks.includes("cgroups") ? { "fail-cgroupv1": "false" } : {}),
    ...pool.settings.kubeletArgs,
  };
  // systemd unquotes twice: when it reads the file, and when it splits the variable into words.
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&")}"`;
  const words = Object.entries(args).map(([name, value]) => `--${name}=${value}`);
  const value = words.map((word) => (/[\s"'\\]/.test(word) ? quoted(word) : word)).join(" ");
  return [
    { path: KUBELET_ARGS_FILE, content: `KUBELET_EXTRA_ARGS=${quoted(value)}\n`, restart: "kubelet" },
    {
      // Read after the packages' /etc/default/kubelet or /etc/sysconfig/kubelet, so it wins.
      path: "/etc/systemd/system/kubelet.service.d/30-kubewright-args.conf",
      content: `[Service]\nEnvironmentFile=-${KUBELET_ARGS_FILE}\n`,
      restart: "kubelet",
    },
  ];
}

export const KEEPALIVED_CONF = "/etc/keepalived/keepalived.conf";

/** Every master starts as a backup of equal rank. One whose API server is ready outranks one whose is not. */
export function keepalivedFiles({ cluster: { settings }, member }: ClusterNode): ManagedFile[] {
  if (!settings.virtual_ip || member.role !== "master") return [];
  const check = "/usr/local/sbin/kubewright-api-ready";
  const routerId = (createHash("sha256").update(settings.virtual_ip).digest().readUInt16BE() % 255) + 1;
  const config = `global_defs {
  enable_script_security
  script_user root
  vrrp_version 3
}
vrrp_script api {
  script "${check}"
  interval 1
  timeout 4
  fall 2
  rise 1
  weight 50
  init_fail
}
vrrp_instance kubewright {
  state BACKUP
  interface ${member.interface}
  virtual_router_id ${routerId}
  priority 100
  advert_int 1
  virtual_ipaddress {
    ${settings.virtual_ip}
  }
  track_script {
    api
  }
}
`;
  const probe = "#!/bin/sh\nexec curl --noproxy '*' -fsk --max-time 3 -o /dev/null https://localhost:6443/readyz\n";
  return [
    { path: check, content: probe, mode: "0755" },
    { path: KEEPALIVED_CONF, content: config, restart: "keepalived" },
  ];
}

export async function nodeFiles(node: ClusterNode): Promise<AnyFile[]> {
  return [...kubeletFiles(node), ...keepalivedFiles(node), ...(await suppliedFiles(node.cluster, node.member.role))];
}
