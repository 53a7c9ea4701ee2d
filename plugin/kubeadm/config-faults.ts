/** Finds what `kubeadm_config` says that kubewright decides by other means, and so would not follow. */
import { posix } from "node:path";
import ipaddr from "ipaddr.js";
import type { Cluster } from "../cluster/cluster.js";
import { MASTER_TAINT } from "../kubernetes/labels.js";
import { dnsAddress } from "../cluster/published.js";
import { type Member, unchangeable, type Role } from "../cluster/record.js";
import { CRI_SOCKET } from "../host/runtime/containerd.js";
import { type ConfigFault, documentOf, isBlank, sameEndpoint, turnsOff } from "../settings/kubeadm-inputs.js";
import { V1BETA4 } from "../settings/kubeadm-v1beta3.js";
import type { Taint } from "../settings/node.js";
import { API_PORT, canonicalRanges } from "../settings/ranges.js";
import { valueAt } from "../settings/kubeadm-documents.js";
import { PKI } from "./pki.js";

type View = Pick<Cluster, "settings" | "requested" | "record" | "pools">;

/** A field, and the values of it that kubewright follows. After a list of flags, the field's path names a flag. */
interface Rule extends Pick<ConfigFault, "runs"> {
  kinds: string[];
  field: string;
  allows: (value: unknown) => boolean;
  /** Why any other value is refused, and what to do. */
  why: string;
  /** The message must not show the value. */
  secret?: boolean;
}

const [INIT, JOIN, CLUSTER] = ["InitConfiguration", "JoinConfiguration", "ClusterConfiguration"];
const [KUBELET, PROXY] = ["KubeletConfiguration", "KubeProxyConfiguration"];
/** What `kubeadm config print init-defaults` prints. Anyone could join with it. */
const EXAMPLE_TOKEN = "abcdef.0123456789abcdef";

const listOf = <T>(value: unknown): T[] => (Array.isArray(value) ? (value as T[]) : []);
const never = (): boolean => false;
const is = (wanted: string | number) => (value: unknown) => String(value) === String(wanted);
const isPath = (wanted: string) => (value: unknown) => posix.resolve("/", String(value)) === wanted;
const isOurSocket = (value: unknown): boolean =>
  `unix://${String(value).replace(/^(unix:\/\/)?(\/var)?/, "")}` === CRI_SOCKET;

function rule(kinds: string | string[], field: string, allows: Rule["allows"], why: string, more = {}): Rule {
  return { kinds: [kinds].flat(), field, allows, why, ...more };
}

const RUNS = { runs: true };
const SECRET = { secret: true };

/** Other fields and flags that must agree with an input. */
function inputRules({ settings, requested }: View): Rule[] {
  const version = requested.kubernetes_version;
  const agrees = (input: "pod_cidr" | "service_cidr" | "dns_domain", kinds: string | string[], field: string): Rule =>
    rule(
      kinds,
      field,
      (value) => canonicalRanges(String(value)) === settings[input],
      `${input} is ${settings[input]}. Set only that input.`,
      RUNS,
    );
  const allowedVersions = [
    version,
    settings.kubernetes_version,
    "stable",
    "stable-1",
    `stable-${version.replace(/\.\d+$/, "")}`,
  ];
  return [
    rule(
      CLUSTER,
      "kubernetesVersion",
      (value) => allowedVersions.includes(String(value).replace(/^v/, "")),
      `kubernetes_version is ${version}, and it chooses the packages too. Set only that input.`,
    ),
    agrees("service_cidr", CLUSTER, "apiServer.extraArgs.service-cluster-ip-range"),
    agrees("service_cidr", CLUSTER, "controllerManager.extraArgs.service-cluster-ip-range"),
    agrees("pod_cidr", CLUSTER, "controllerManager.extraArgs.cluster-cidr"),
    agrees("pod_cidr", PROXY, "clusterCIDR"),
    agrees("dns_domain", KUBELET, "clusterDomain"),
    agrees("dns_domain", [INIT, JOIN], "nodeRegistration.kubeletExtraArgs.cluster-domain"),
    rule(
      [INIT, JOIN],
      "nodeRegistration.kubeletExtraArgs.cloud-provider",
      () => settings.external_cloud_provider,
      "external_cloud_provider is false. Set that input instead.",
    ),
    rule(CLUSTER, "apiServer.extraArgs.etcd-servers", never, "external_etcd decides that. Use it instead.", RUNS),
    rule(CLUSTER, "dns.disabled", (off) => off !== false || settings.dns_enabled, "dns_enabled is false. Remove it."),
    rule(CLUSTER, "proxy.disabled", (off) => off !== false || settings.kube_proxy, "kube_proxy is false. Remove it."),
    rule(
      KUBELET,
      "failCgroupV1",
      (fails) => fails !== true || !settings.ignore_checks.includes("cgroups"),
      "ignore_checks waives cgroups, which allows cgroup v1. Remove one of the two.",
    ),
  ];
}

/** A cache on each node, such as NodeLocal DNSCache, listens on a link-local address and asks CoreDNS in turn. */
function resolverRules({ settings }: View): Rule[] {
  const coreDns = dnsAddress(settings);
  const allows = (value: unknown): boolean => {
    const first = String(value).split(",")[0] ?? "";
    return first === coreDns || (ipaddr.isValid(first) && ipaddr.parse(first).range() === "linkLocal");
  };
  const why = `CoreDNS is at ${coreDns}, in service_cidr ${settings.service_cidr}. Remove it, change service_cidr, or set dns_enabled to false.`;
  if (!settings.dns_enabled) return [];
  return [
    rule(KUBELET, "clusterDNS", allows, why),
    rule([INIT, JOIN], "nodeRegistration.kubeletExtraArgs.cluster-dns", allows, why),
  ];
}

function taintRule({ pools }: View, kind: string, roles: Role[]): Rule {
  const text = ({ key, value, effect }: Partial<Taint>): string => `${key}=${value ?? ""}:${effect}`;
  const hasWorkers = pools.some(({ role, hosts }) => role === "worker" && hosts.length > 0);
  const affected = pools.filter(({ role }) => roles.includes(role));
  const allows = (value: unknown): boolean => {
    const given = listOf<Taint | null>(value).map((taint) => text(taint ?? {}));
    if (kind === INIT && hasWorkers && !given.includes(text(MASTER_TAINT))) return false;
    return affected.every(({ role, settings }) => {
      const wanted = [...settings.taints, ...(role === "master" ? [MASTER_TAINT] : [])].map(text);
      return given.every((taint) => wanted.includes(taint));
    });
  };
  const why =
    "master_taints and worker_taints decide that, and masters are tainted while there is a worker. Remove it.";
  return rule(kind, "nodeRegistration.taints", allows, why);
}

/** The values that name this machine's own address, or both of them. */
const nodeIps = ({ nodeAddress, secondAddress }: Member): string[] =>
  secondAddress ? [nodeAddress, `${nodeAddress},${secondAddress}`] : [nodeAddress];

/** One document serves many machines, so it cannot hold what is one machine's own. */
function machineRules(cluster: View): Rule[] {
  const masters = cluster.pools.filter(({ role }) => role === "master").flatMap(({ machines }) => machines);
  const only = masters.length === 1 ? masters[0] : undefined;
  const members = Object.values(cluster.record.machines).filter(({ role }) => role === "master");
  const names = only ? [only.nodeName, ...members.map(({ name }) => name)] : [];
  const addresses = only ? [only.nodeAddress ?? only.address, ...members.flatMap(nodeIps)] : [];
  const own = (what: "node_name" | "node_address", kind: string, field: string): Rule =>
    rule(
      kind,
      field,
      (value) => kind !== JOIN && (what === "node_name" ? names : addresses).includes(String(value)),
      `each machine has its own. Remove it, or give that machine a ${what} in master_hosts or worker_hosts.`,
      RUNS,
    );
  return [
    own("node_address", INIT, "localAPIEndpoint.advertiseAddress"),
    own("node_address", CLUSTER, "apiServer.extraArgs.advertise-address"),
    ...[INIT, JOIN].flatMap((kind) => [
      own("node_name", kind, "nodeRegistration.name"),
      own("node_name", kind, "nodeRegistration.kubeletExtraArgs.hostname-override"),
      own("node_address", kind, "nodeRegistration.kubeletExtraArgs.node-ip"),
    ]),
    taintRule(cluster, INIT, ["master"]),
    taintRule(cluster, JOIN, ["master", "worker"]),
  ];
}

/** The ports, folders and programs that kubewright's own steps rely on. */
function fixedRules({ settings }: View): Rule[] {
  const apiPort = `each API server listens on ${API_PORT}. Remove it; a load balancer in control_plane_endpoint may have any port.`;
  const runtime = `the container runtime is containerd, at ${CRI_SOCKET}. Remove it.`;
  const folder = (kind: string, field: string, path: string): Rule =>
    rule(kind, field, isPath(path), `kubewright relies on ${path}. Remove it.`, RUNS);
  return [
    rule([INIT, JOIN, CLUSTER], "apiVersion", is(V1BETA4), "only v1beta3 and v1beta4 are read. Use one of those."),
    rule(INIT, "localAPIEndpoint.bindPort", is(API_PORT), apiPort),
    rule(CLUSTER, "apiServer.extraArgs.secure-port", is(API_PORT), apiPort),
    rule([INIT, JOIN], "nodeRegistration.criSocket", isOurSocket, runtime),
    rule([INIT, JOIN], "nodeRegistration.kubeletExtraArgs.container-runtime-endpoint", isOurSocket, runtime),
    rule(KUBELET, "containerRuntimeEndpoint", isOurSocket, runtime),
    rule(
      KUBELET,
      "cgroupDriver",
      (driver) => driver === "systemd" || /SystemdCgroup\s*=\s*false/.test(settings.containerd_config),
      "containerd uses the driver systemd. Remove it.",
      RUNS,
    ),
    rule(KUBELET, "port", is(10250), "the firewall and the checks know the kubelet by 10250. Remove it.", RUNS),
    folder(KUBELET, "staticPodPath", "/etc/kubernetes/manifests"),
    folder(CLUSTER, "certificatesDir", PKI),
    folder(JOIN, "caCertPath", `${PKI}/ca.crt`),
    rule(CLUSTER, "etcd.local.extraArgs.data-dir", never, "etcd.local.dataDir decides that. Use it instead.", RUNS),
    rule([INIT, JOIN], "dryRun", is("false"), "nothing would be installed. Use `kubewright plan` instead."),
    rule(JOIN, "controlPlane", never, "a machine's pool decides whether it is a master. Remove it.", SECRET),
    rule(
      JOIN,
      "discovery",
      (value) => Object.keys(value as object).length === 0,
      "kubewright supplies each join with the endpoint, a token and the CA. Remove it.",
      SECRET,
    ),
    rule(
      INIT,
      "bootstrapTokens",
      (tokens) => listOf(tokens).every((each) => valueAt(each, "token") !== EXAMPLE_TOKEN),
      "it holds kubeadm's example token, with which anyone could join. Remove it.",
      SECRET,
    ),
  ];
}

/** Like `valueAt`, but it finds a flag in a list by its name. The last one counts. */
function fieldOf(document: unknown, field: string): unknown {
  const [, list, flag] = /^(.*[eE]xtraArgs)\.(.*)$/.exec(field) ?? [];
  if (!list) return valueAt(document, field);
  const found = listOf(valueAt(document, list)).findLast((each) => valueAt(each, "name") === flag);
  return valueAt(found, "value");
}

function frozenFaults({ record, requested, settings }: View): ConfigFault[] {
  return unchangeable(record)
    .filter((input) => requested.followed.inputs.includes(input))
    .filter((input) => requested[input] !== settings[input] && !sameEndpoint(requested[input], settings[input]))
    .map((input) => ({
      message: `It sets ${input} to "${requested[input]}", which cannot change on a running cluster. Put "${settings[input]}" back.`,
    }));
}

/** The inputs for a program's flags can contradict the other inputs in the same ways. */
function flagFaults({ settings }: View, rules: Rule[]): ConfigFault[] {
  const inputs = { apiServer: "api_server_args", controllerManager: "controller_manager_args" } as const;
  return rules.flatMap(({ field, allows, why, runs }) => {
    const [program, , flag = ""] = field.split(".");
    const input = program === "apiServer" || program === "controllerManager" ? inputs[program] : undefined;
    const value = input && settings[input][flag];
    return !value || allows(value) ? [] : { input, message: `${flag} is "${value}", but ${why}`, runs };
  });
}

export function configFaults(cluster: View): ConfigFault[] {
  const { kubeadm_config: documents, followed, dns_enabled } = cluster.settings;
  const rules = [inputRules, resolverRules, machineRules, fixedRules].flatMap((rulesOf) => rulesOf(cluster));
  const broken = rules.flatMap(({ kinds, field, allows, why, runs, secret }) =>
    kinds.flatMap((kind) => {
      const value = fieldOf(documentOf(documents, kind), field);
      if (isBlank(value) || allows(value)) return [];
      return { message: `${field} of the ${kind} is ${secret ? "set" : JSON.stringify(value)}, but ${why}`, runs };
    }),
  );
  const dns = { message: "It turns CoreDNS off, but dns_enabled is true. Set that input to false." };
  return [
    ...followed.faults,
    ...frozenFaults(cluster),
    ...broken,
    ...flagFaults(cluster, rules),
    ...(dns_enabled && turnsOff(documents, "coredns") ? [dns] : []),
  ];
}
