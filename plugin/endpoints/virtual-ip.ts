/** An address that keepalived keeps on one of the masters whose API server is ready. */
import { createHash } from "node:crypto";
import type { ClusterNode } from "../cluster/cluster.js";
import type { ManagedFile } from "../host/system/files.js";
import { API_PORT } from "../settings/ranges.js";
import { sh } from "../ssh/shell.js";
import type { EndpointKind } from "./endpoint.js";

const CONFIG = "/etc/keepalived/keepalived.conf";

/** Succeeds on a machine whose keepalived was configured by kubewright. */
export const keepsVirtualIp = sh`grep -qs 'vrrp_instance kubewright' ${CONFIG}`;

/** Every master starts as a backup of equal rank. One whose API server is ready outranks one whose is not. */
function files({ cluster: { settings }, member }: ClusterNode): ManagedFile[] {
  if (member.role !== "master") return [];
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
    { path: CONFIG, content: config, restart: "keepalived" },
  ];
}

export const virtualIp: EndpointKind = {
  isChosen: ({ settings }) => settings.virtual_ip !== "",
  address: (settings) => ({ host: settings.virtual_ip, port: API_PORT }),
  needs({ virtual_ip }, role) {
    if (role !== "master") return {};
    const group = virtual_ip.includes(":") ? "ff02::12" : "224.0.0.18";
    return {
      packages: ["keepalived"],
      configFiles: [CONFIG],
      floatingAddresses: [virtual_ip],
      firewall: [{ name: "VRRP", ufw: [["allow", "to", group]], firewalld: { kind: "protocol", value: "vrrp" } }],
      // SELinux confines keepalived's scripts, so the check could not connect to the API server.
      selinux: ["keepalived_connect_any"],
    };
  },
  files,
  units: ({ member }) => (member.role === "master" ? ["keepalived"] : []),
  cleanUp: {
    // keepalived gives the address up as it stops.
    stop: sh`if ${keepsVirtualIp}; then systemctl disable -q --now keepalived; fi`,
    remove: sh`if ${keepsVirtualIp}; then rm ${CONFIG}; fi`,
  },
};
