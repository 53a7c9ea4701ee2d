/** The files that a node needs before kubeadm runs, apart from those of its Host. */
import { createHash } from "node:crypto";
import type { Cluster, Place } from "../cluster/cluster.js";
import type { Role } from "../cluster/record.js";
import type { ManagedFile } from "../host/files.js";
import { readSource } from "../settings/sources.js";
import { EXTERNAL_ETCD } from "./config.js";

export const KUBELET_ARGS_FILE = "/etc/kubewright/kubelet.env";

export function kubeletFiles({ cluster: { settings }, member, pool }: Place): ManagedFile[] {
  const args = {
    "node-ip": member.nodeAddress,
    "hostname-override": member.name,
    ...(settings.external_cloud_provider ? { "cloud-provider": "external" } : {}),
    ...(settings.dns_enabled ? {} : { "cluster-dns": "" }),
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

/** Users' `extra_files`, and on masters the credentials for external etcd. */
export async function suppliedFiles({ ctx, settings }: Cluster, role: Role): Promise<ManagedFile[]> {
  const sources = settings.extra_files.map((entry) => ({ ...entry, input: "extra_files" }));
  const { ca_file, cert_file, key_file, key_secret } = settings.external_etcd;
  if (ca_file && role === "master") {
    sources.push(
      { input: "external_etcd", path: EXTERNAL_ETCD.caFile, file: ca_file },
      { input: "external_etcd", path: EXTERNAL_ETCD.certFile, file: cert_file },
      { input: "external_etcd", path: EXTERNAL_ETCD.keyFile, file: key_file, secret: key_secret },
    );
  }
  return Promise.all(
    sources.map(async ({ path, content, input, ...source }) => ({
      path,
      content: content ?? (await readSource(ctx, input, source)),
      mode: "0600",
      extra: input === "extra_files",
    })),
  );
}

export const KEEPALIVED_CONF = "/etc/keepalived/keepalived.conf";

/** Every master starts as a backup of equal rank. One whose API server is ready outranks one whose is not. */
export function keepalivedFiles({ cluster: { settings }, member }: Place): ManagedFile[] {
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

export async function nodeFiles(place: Place): Promise<ManagedFile[]> {
  return [
    ...kubeletFiles(place),
    ...keepalivedFiles(place),
    ...(await suppliedFiles(place.cluster, place.member.role)),
  ];
}
