import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import type { Host } from "../../ssh/host.js";
import { lines, sh, type Script } from "../../ssh/shell.js";
import { Answers } from "../system/answers.js";
import { printCniConfigs } from "../system/cni.js";
import { containerdConfigPath } from "../runtime/containerd.js";
import { parseMarker, printMarker, type Marker } from "../system/marker.js";
import { parseSystem, printSystem, type System } from "../system/system.js";

export interface InterfaceAddress {
  name: string;
  address: string;
  prefix: number;
  /** `leased` by DHCP or a router; `failing` if it is on its way out, or another machine has it too. */
  state?: "leased" | "failing";
}

export interface Route {
  /** A range, or "default". */
  destination: string;
  interface: string;
}

export interface Facts extends System {
  hostname: string;
  machineId: string;
  productUuid?: string;
  systemd: boolean;
  cpus: number;
  memoryMiB: number;
  /** Free under /var/lib. */
  diskMiB: number;
  cgroupVersion: 1 | 2;
  cgroupControllers: string[];
  iptablesBackend: "nft" | "legacy";
  ufwLacksIpv6?: boolean;
  hasCniPlugins: boolean;
  /** The paths of the pod network configurations that containerd would load. */
  cniConfigs: string[];
  /** The text of the file, which may hold passwords. Empty if there is none. */
  containerdConfig: string;
  kubeletUsesCgroupfs: boolean;
  /** The lines that set KUBELET_EXTRA_ARGS. Ours override the machine's own. */
  kubeletExtraArgs: string;
  /** Of the static pod, on a master that has one. */
  etcdImage?: string;
  /** One entry for each global address. */
  interfaces: InterfaceAddress[];
  routes: Route[];
  /** The name or IP address by which we reach the machine. */
  sshHost?: string;
  /** What the name by which we reach the machine means on the machine. */
  resolvedAddresses: string[];
  listeningPorts: number[];
  /** How far the machine's clock is ahead of ours. */
  clockOffsetSeconds: number;
  /** Whether there is a marker, readable or not. */
  marked: boolean;
  marker?: Marker;
}

/** Starting a program costs more than most of these answers, so the shell reads what it can. ss skips open connections. */
function printFacts(address: string, programs: string[], modules: string[]): Script {
  const resolve = ipaddr.isValid(address) ? sh`:` : sh`timeout 2 getent ahosts ${address} | sed 's/^/resolved /'`;
  return sh`${printSystem(programs, { modules })}
${printMarker}
(
  set +e
  each() { while read -r line; do printf '%s %s\n' "$1" "$line"; done; }
  each hostname </proc/sys/kernel/hostname
  for file in machine_id:/etc/machine-id product_uuid:/sys/class/dmi/id/product_uuid; do
    line=; read -r line <"\${file#*:}"; echo "\${file%%:*} $line"
  done
  [ -d /run/systemd/system ] && echo systemd yes
  printf 'cpus '; nproc || echo
  read -r _ memory _ </proc/meminfo && echo "memory $memory"
  df -Pk /var/lib/containerd /var/lib | { read -r _; read -r _ _ _ free _ && echo "disk $free"; }
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    echo cgroup 2
    read -r line </sys/fs/cgroup/cgroup.controllers; printf 'controller %s\n' $line
  else
    while read -r name _ _ enabled; do [ "$enabled" = 1 ] && echo "controller $name"; done </proc/cgroups
  fi
  echo "iptables $(iptables --version)"
  [ -e /etc/ufw/ufw.conf ] && grep -qx ENABLED=yes /etc/ufw/ufw.conf && grep -qx IPV6=no /etc/default/ufw && echo ufw_lacks_ipv6 yes
  [ -x /opt/cni/bin/loopback ] && echo cni_plugins yes
  ${printCniConfigs}
  if [ -e /etc/kubewright/kubelet.env ]; then set -- /etc/kubewright/kubelet.env
  else set -- /etc/default/kubelet /etc/sysconfig/kubelet /etc/systemd/system/kubelet.service.d/*.conf; fi
  grep -hs '^[^#]*KUBELET_EXTRA_ARGS=' "$@" | each kubelet_args
  sed -n 's/^[ -]*image: */etcd_image /p' /etc/kubernetes/manifests/etcd.yaml
  echo "containerd_config $(base64 -w 0 <${containerdConfigPath})"
  [ -e /var/lib/kubelet/config.yaml ] && grep -q '^cgroupDriver: cgroupfs' /var/lib/kubelet/config.yaml && echo cgroupfs yes
  ip -o addr show scope global | each address
  { ip -o -4 route show; ip -o -6 route show; } | each route
  if sockets=$(ss -Hltn); then
    printf '%s\n' "$sockets" | while read -r _ _ _ local _; do printf 'listening %X\n' "\${local##*:}"; done
  else
    cat /proc/net/tcp /proc/net/tcp6 | awk '$4 == "0A" { sub(/.*:/, "", $2); print "listening", $2 }'
  fi
  ${resolve}
  exit 0
) 2>/dev/null
echo "time $(date +%s)"`;
}

/** Learns all that preflight judges, in one round trip that changes nothing. It also looks for `programs` and `modules`. */
export async function readFacts(host: Host, programs: string[] = [], modules: string[] = []): Promise<Facts> {
  return (await readFactsAnd(host, sh`:`, programs, modules)).facts;
}

/** Runs `more` in the same round trip. `stdout` holds its answers among those of the facts. */
export async function readFactsAnd(
  host: Host,
  more: Script,
  programs: string[],
  modules: string[],
): Promise<{ facts: Facts; stdout: string }> {
  const sshHost = await host.sshHost;
  const script = lines([more, printFacts(sshHost, programs, modules)]);
  const stdout = await host.run("read facts", script, { timeoutSeconds: 120 });
  return { facts: { ...parseFacts(stdout, Date.now()), sshHost }, stdout };
}

export function parseFacts(stdout: string, now: number): Facts {
  const answers = new Answers(stdout);
  return {
    ...parseSystem(answers),
    hostname: answers.text("hostname"),
    machineId: answers.text("machine_id"),
    productUuid: answers.text("product_uuid").toLowerCase() || undefined,
    systemd: answers.has("systemd"),
    cpus: answers.number("cpus"),
    memoryMiB: Math.floor(answers.number("memory") / 1024),
    diskMiB: Math.floor(answers.number("disk") / 1024),
    cgroupVersion: answers.has("cgroup") ? 2 : 1,
    cgroupControllers: answers.all("controller"),
    // A system without iptables gets it from a package, and every current package uses nftables.
    iptablesBackend: /^(?!.*nf_tables)iptables/.test(answers.text("iptables")) ? "legacy" : "nft",
    ufwLacksIpv6: answers.has("ufw_lacks_ipv6"),
    hasCniPlugins: answers.has("cni_plugins"),
    cniConfigs: answers.all("cni_config"),
    containerdConfig: Buffer.from(answers.text("containerd_config"), "base64").toString(),
    kubeletUsesCgroupfs: answers.has("cgroupfs"),
    kubeletExtraArgs: answers.all("kubelet_args").join("\n"),
    etcdImage: answers.text("etcd_image") || undefined,
    interfaces: answers.all("address").flatMap(parseAddress),
    routes: answers.all("route").flatMap(parseRoute),
    resolvedAddresses: answers.all("resolved").map((line) => line.replace(/\s.*/, "")),
    listeningPorts: [...new Set(answers.all("listening").map((port) => parseInt(port, 16)))],
    clockOffsetSeconds: Math.round(answers.number("time") - now / 1000),
    marked: answers.has("marker"),
    marker: parseMarker(answers.text("marker")),
  };
}

function parseAddress(line: string): InterfaceAddress[] {
  const [, name, address, prefix] =
    /^\d+: ([^\s@]+)\S*\s+inet6? ([0-9a-f.:]+)(?: peer [0-9a-f.:]+)?\/(\d+)/.exec(line) ?? [];
  if (!name || !address || /\btemporary\b/.test(line)) return [];
  const state = /\b(deprecated|dadfailed)\b/.test(line) ? "failing" : /\bdynamic\b/.test(line) && "leased";
  return [{ name, address, prefix: Number(prefix), ...(state && { state }) }];
}

function parseRoute(line: string): Route[] {
  const [, target] = /^(?:(?:blackhole|unreachable|prohibit|throw) )?(\S+)/.exec(line) ?? [];
  if (!target) return [];
  const destination = isIP(target) ? `${target}/${target.includes(":") ? 128 : 32}` : target;
  if (destination !== "default" && !ipaddr.isValidCIDR(destination)) return [];
  return [{ destination, interface: /\bdev (\S+)/.exec(line)?.[1] ?? "" }];
}
