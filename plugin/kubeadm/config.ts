/** Renders kubeadm's v1beta4 configuration. */
import { isIP } from "node:net";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { wantedLabelsAndTaints } from "../kubernetes/labels.js";
import { dnsAddress } from "../cluster/published.js";
import type { Ticket } from "./ticket.js";
import { ETCD_DATA } from "../host/checks/ownership.js";
import { CRI_SOCKET } from "../host/runtime/containerd.js";
import type { Settings } from "../settings/cluster.js";
import { overlaysOf } from "../settings/kubeadm-inputs.js";
import { V1BETA4 } from "../settings/kubeadm-v1beta3.js";
import { API_PORT, formatEndpoint, parseEndpoint } from "../settings/ranges.js";
import { type Document, type KubeadmDocument, mergeByKind, valueAt } from "../settings/kubeadm-documents.js";
import { stableEndpoint } from "../endpoints/endpoints.js";
import { nodeMaskFlags } from "./node-masks.js";
import { cisKubeletSettings } from "../hardening/cis.js";
import { hardened } from "../hardening/control-plane.js";

const apiVersion = V1BETA4;
export const DISCOVERY_FILE = "/run/kubewright/discovery.conf";
export const EXTERNAL_ETCD = {
  caFile: "/etc/kubewright/etcd/ca.crt",
  certFile: "/etc/kubewright/etcd/client.crt",
  keyFile: "/etc/kubewright/etcd/client.key",
};

/** With a number, the name of the volume by which the control plane sees one of `extra_files`. */
export const FILE_VOLUME = "kubewright-file-";

type View = Pick<Cluster, "settings" | "record">;

const named = (args: Record<string, string>): { name: string; value: string }[] =>
  Object.entries(args).map(([name, value]) => ({ name, value }));

/** Our defaults, or what an adopted cluster had; then what the inputs say; then `kubeadm_config`. */
function layered({ settings, record }: View, defaults: KubeadmDocument, fromInputs: object): KubeadmDocument {
  const base = record.inherited?.find(({ kind }) => kind === defaults.kind) ?? defaults;
  return mergeByKind(base, [{ ...fromInputs, kind: defaults.kind }, ...overlaysOf(settings)]);
}

/** `sans` are the names of the one master that the document is for. The document kept in the cluster has none. */
export function clusterConfiguration(cluster: View, sans: string[] = []): KubeadmDocument {
  const { settings } = cluster;
  const endpoint = stableEndpoint(cluster);
  const extraVolumes = settings.extra_files.flatMap(({ path, roles = ["master"] }, index) =>
    roles.includes("master")
      ? { name: `${FILE_VOLUME}${index}`, hostPath: path, mountPath: path, readOnly: true, pathType: "File" }
      : [],
  );
  const { endpoints, ca_file } = settings.external_etcd;
  const cloud: Record<string, string> = settings.external_cloud_provider ? { "cloud-provider": "external" } : {};
  const masks = cluster.record.inherited ? {} : nodeMaskFlags(settings);
  const defaults = {
    apiVersion,
    kind: "ClusterConfiguration",
    clusterName: settings.cluster_name,
    imageRepository: settings.image_repository,
    // At the default of 20 requests a second, starting its controllers holds a new cluster up for several seconds.
    controllerManager: { extraArgs: named({ "kube-api-qps": "100", "kube-api-burst": "200" }) },
  };
  const document = layered(cluster, defaults, {
    kubernetesVersion: `v${settings.kubernetes_version}`,
    controlPlaneEndpoint: endpoint && !cluster.record.inherited ? formatEndpoint(endpoint) : undefined,
    // An adopted cluster may have no podSubnet, and must not be given one.
    networking: cluster.record.inherited
      ? undefined
      : { podSubnet: settings.pod_cidr, serviceSubnet: settings.service_cidr, dnsDomain: settings.dns_domain },
    apiServer: {
      certSANs: [
        ...new Set(["localhost", "127.0.0.1", `kubernetes.${settings.dns_domain}`, ...settings.extra_sans, ...sans]),
      ],
      extraArgs: named(settings.api_server_args),
      extraVolumes,
    },
    controllerManager: { extraArgs: named({ ...cloud, ...masks, ...settings.controller_manager_args }), extraVolumes },
    scheduler: { extraArgs: named(settings.scheduler_args), extraVolumes },
    etcd: endpoints.length > 0 ? { external: { endpoints, ...(ca_file ? EXTERNAL_ETCD : {}) } } : undefined,
    dns: settings.dns_enabled ? undefined : { disabled: true },
    proxy: settings.kube_proxy ? undefined : { disabled: true },
  });
  return hardened(cluster, document);
}

/** Which of kubeadm's own add-ons the cluster should have. */
export function addonsWanted(cluster: View): { proxy: boolean; dns: boolean } {
  const document = clusterConfiguration(cluster);
  const skipped = cluster.settings.kubeadm_config.flatMap(
    ({ kind, skipPhases }) => (kind === "InitConfiguration" && (skipPhases as string[])) || [],
  );
  const wanted = (field: string, phase: string): boolean =>
    !valueAt(document, `${field}.disabled`) && !skipped.includes("addon") && !skipped.includes(`addon/${phase}`);
  return { proxy: wanted("proxy", "kube-proxy"), dns: wanted("dns", "coredns") };
}

/** Where a master keeps etcd's data. Nothing, if etcd is external. */
export function etcdDataFolder(cluster: View): string | undefined {
  const { etcd } = clusterConfiguration(cluster);
  if (cluster.settings.existing || valueAt(etcd, "external")) return undefined;
  const given = valueAt(etcd, "local.dataDir");
  return typeof given === "string" && given ? given : ETCD_DATA;
}

/** From 1.35 the kubelet refuses cgroup v1 unless told this. Earlier releases know the field, so it is set on all. */
export function cgroupSettings({ ignore_checks }: Settings): Document {
  return ignore_checks.includes("cgroups") ? { failCgroupV1: false } : {};
}

export const SYSTEMD_RESOLV_CONF = "/run/systemd/resolve/resolv.conf";

/** kubeadm gives this path to each node that runs systemd-resolved. On any other node it does not exist. */
export function withoutSystemdResolver<T extends Document>(kubelet: T): T {
  const { resolvConf, ...rest } = kubelet;
  return resolvConf === SYSTEMD_RESOLV_CONF ? (rest as T) : kubelet;
}

export function kubeletConfiguration(cluster: View): KubeadmDocument {
  const { settings } = cluster;
  const defaults = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    cgroupDriver: "systemd",
  };
  const ours = { ...defaults, clusterDNS: [dnsAddress(settings)] };
  return withoutSystemdResolver(
    layered(cluster, ours, { ...cgroupSettings(settings), ...cisKubeletSettings(cluster) }),
  );
}

export function proxyConfiguration(cluster: View): KubeadmDocument {
  return layered(cluster, { apiVersion: "kubeproxy.config.k8s.io/v1alpha1", kind: "KubeProxyConfiguration" }, {});
}

/** The names by which this master is reached, beyond those that kubeadm adds: the SSH address may be a public one. */
export function masterSans({ member }: ClusterNode): string[] {
  const reached = [member.address, member.sshHost ?? ""].flatMap(
    (name) => parseEndpoint(name === member.sshHost && isIP(name) === 6 ? `[${name}]` : name)?.host.toLowerCase() ?? [],
  );
  return [...new Set([member.name, member.nodeAddress, member.secondAddress ?? [], ...reached].flat())];
}

/** A check that the user waived in our preflight would fail again in kubeadm's, under these names. */
const KUBEADM_CHECKS: Partial<Record<Settings["ignore_checks"][number], string[]>> = {
  cpu: ["NumCPU"],
  memory: ["Mem"],
  cgroups: ["SystemVerification"],
  kernel: ["SystemVerification"],
  ports: [API_PORT, 2379, 2380, 10250, 10257, 10259].map((port) => `Port-${port}`),
};

function nodeRegistration(node: ClusterNode): object {
  const waived = node.cluster.settings.ignore_checks.flatMap((check) => KUBEADM_CHECKS[check] ?? []);
  return {
    name: node.member.name,
    criSocket: CRI_SOCKET,
    taints: wantedLabelsAndTaints(node).taints,
    imagePullSerial: false,
    ignorePreflightErrors: [...new Set(waived)],
  };
}

/** kubeadm refuses a data folder that holds only the lost+found of its own disk. `requireEmptyEtcdData` checks instead. */
function withoutDirCheck(document: KubeadmDocument, { cluster, member }: ClusterNode): KubeadmDocument {
  const folder = member.role === "master" && etcdDataFolder(cluster);
  const own = folder ? [`DirAvailable-${folder.replaceAll("/", "-")}`] : [];
  const waived = valueAt(document, "nodeRegistration.ignorePreflightErrors");
  if (!Array.isArray(waived)) return document;
  // kubeadm takes no other name beside "all".
  const ignorePreflightErrors = waived.includes("all") ? ["all"] : [...new Set([...(waived as unknown[]), ...own])];
  return { ...document, nodeRegistration: { ...(document.nodeRegistration as Document), ignorePreflightErrors } };
}

/** All four documents, for `kubeadm init` and its phases on this master. */
export function initDocuments(node: ClusterNode, token?: string): KubeadmDocument[] {
  const { cluster, member } = node;
  const init = {
    apiVersion,
    kind: "InitConfiguration",
    bootstrapTokens: token ? [{ token }] : undefined,
    localAPIEndpoint: { advertiseAddress: member.nodeAddress, bindPort: API_PORT },
    nodeRegistration: nodeRegistration(node),
  };
  return [
    withoutDirCheck(mergeByKind(init, overlaysOf(cluster.settings)), node),
    clusterConfiguration(cluster, masterSans(node)),
    kubeletConfiguration(cluster),
    proxyConfiguration(cluster),
  ];
}

/** Discovery by token waits for a signature that kubeadm asks for only every 5 s, so a known CA goes in a file. */
export function joinConfiguration(
  node: ClusterNode,
  { endpoint, token, caCertificate, caHashes }: Ticket,
): KubeadmDocument {
  const { cluster, member } = node;
  const join = {
    apiVersion,
    kind: "JoinConfiguration",
    discovery: caCertificate
      ? { file: { kubeConfigPath: DISCOVERY_FILE }, tlsBootstrapToken: token }
      : { bootstrapToken: { apiServerEndpoint: formatEndpoint(endpoint), token, caCertHashes: caHashes } },
    controlPlane:
      member.role === "master"
        ? { localAPIEndpoint: { advertiseAddress: member.nodeAddress, bindPort: API_PORT } }
        : undefined,
    nodeRegistration: nodeRegistration(node),
    timeouts: { discovery: "90s" },
  };
  return withoutDirCheck(mergeByKind(join, overlaysOf(cluster.settings)), node);
}

/** The folder of patches and the waived checks that this node was initialised or joined with. */
export function registrationOf(node: ClusterNode): { patches?: string; ignoredChecks: string[] } {
  const { settings, record } = node.cluster;
  const kind = record.initOn === node.member.address ? "InitConfiguration" : "JoinConfiguration";
  const merged = mergeByKind({ kind, nodeRegistration: nodeRegistration(node) }, overlaysOf(settings)) as {
    patches?: { directory?: string };
    nodeRegistration?: { ignorePreflightErrors?: string[] };
  };
  const waived = merged.nodeRegistration?.ignorePreflightErrors ?? [];
  return { patches: merged.patches?.directory, ignoredChecks: waived.includes("all") ? ["all"] : waived };
}
