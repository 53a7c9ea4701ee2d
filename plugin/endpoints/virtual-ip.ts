/** An address that keepalived keeps on one of the masters whose API server is ready. */
import { createHash } from "node:crypto";
import type { ClusterNode } from "../cluster/cluster.js";
import type { ManagedFile } from "../host/system/files.js";
import { API_PORT } from "../settings/ranges.js";
import { sh } from "../ssh/shell.js";
import type { EndpointKind } from "./endpoint.js";
import { KubewrightError } from "../errors.js";

const CONFIG = "/etc/keepalived/keepalived.conf";

/** Succeeds on a machine whose keepalived was configured by kubewright. */
const keepsVirtualIp = sh`grep -qs 'vrrp_instance kubewright' ${CONFIG}`;

/** Prints `virtual_ip ADDRESS` for each address that our keepalived is set to keep. */
export const printVirtualIps = sh`if ${keepsVirtualIp}; then sed -n '/virtual_ipaddress {/{n;s/^ */virtual_ip /p}' ${CONFIG}; fi`;

const routerIdOf = (address: string): number =>
  (createHash("sha256").update(address).digest().readUInt16BE() % 255) + 1;

/** Every master starts as a backup of equal rank. One whose API server is ready outranks one whose is not. */
function instance(name: string, address: string, routerId: number, device: string): string {
  return `vrrp_instance ${name} {
  state BACKUP
  interface ${device}
  virtual_router_id ${routerId}
  priority 100
  advert_int 1
  virtual_ipaddress {
    ${address}
  }
  track_script {
    api
  }
}
`;
}

/** With `former`, the masters keep that address up as well. */
function files({ cluster: { settings }, member }: ClusterNode, former = ""): ManagedFile[] {
  if (member.role !== "master") return [];
  const check = "/usr/local/sbin/kubewright-api-ready";
  const routerId = routerIdOf(settings.virtual_ip);
  const instances = [instance("kubewright", settings.virtual_ip, routerId, member.interface)];
  if (former && former !== settings.virtual_ip) {
    const formerId = routerIdOf(former) === routerId ? (routerId % 255) + 1 : routerIdOf(former);
    instances.push(instance("kubewright_former", former, formerId, member.interface));
  }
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
${instances.join("")}`;
  const probe = "#!/bin/sh\nexec curl --noproxy '*' -fsk --max-time 3 -o /dev/null https://localhost:6443/readyz\n";
  return [
    { path: check, content: probe, mode: "0755" },
    { path: CONFIG, content: config, restart: "keepalived" },
  ];
}

/** A machine that has the address answers ARP, even if its firewall drops the connection. */
async function checkAddressIsFree(masters: ClusterNode[]): Promise<void> {
  const address = masters[0]?.cluster.settings.virtual_ip ?? "";
  const script = sh`if grep -qsxF ${`    ${address}`} ${CONFIG}; then echo ours; exit 0; fi
    timeout 4 bash -c ': <"/dev/tcp/$1/$2"' bash ${address} ${API_PORT} 2>&1 && echo taken
    ip neighbour show to ${address} nud reachable | sed 's/.*/taken/'`;
  const answers = await Promise.all(masters.map(({ host }) => host.run("check that the virtual IP is free", script)));
  if (answers.some((answer) => answer.includes("ours")) || !/taken|refused/.test(answers.join())) return;
  throw new KubewrightError({
    code: "endpoint-cannot-move",
    message: `Another machine answers at ${address}, so it cannot be the virtual IP.`,
    advice: "Choose a free address on the masters' network. No machine was changed.",
    input: "virtual_ip",
  });
}

export const virtualIp: EndpointKind = {
  isChosen: ({ settings }) => settings.virtual_ip !== "",
  address: ({ settings }) => ({ host: settings.virtual_ip, port: API_PORT }),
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
  files: (node) => files(node),
  filesDuringMove: (node, former) => files(node, former.virtual_ip),
  checkMove: checkAddressIsFree,
  isInstalled: keepsVirtualIp,
  units: ({ member }) => (member.role === "master" ? ["keepalived"] : []),
  cleanUp: {
    // keepalived gives the address up as it stops.
    stop: sh`if ${keepsVirtualIp}; then systemctl disable -q --now keepalived; fi`,
    remove: sh`if ${keepsVirtualIp}; then rm ${CONFIG}; fi`,
  },
};
