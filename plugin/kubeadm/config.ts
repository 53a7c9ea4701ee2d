/** Renders kubeadm's v1beta4 configuration. */
import { isIP } from "node:net";
import type { Cluster, Place } from "../cluster/cluster.js";
import { wantedMarks } from "../cluster/labels.js";
import { dnsAddress } from "../cluster/published.js";
import type { Ticket } from "../cluster/ticket.js";
import { CRI_SOCKET } from "../host/containerd.js";
import type { Settings } from "../settings/cluster.js";
import { API_PORT, type Endpoint, formatEndpoint, parseEndpoint } from "../settings/ranges.js";
import { type KubeadmDocument, mergeByKind } from "./documents.js";

const apiVersion = "kubeadm.k8s.io/v1beta4";
export const DISCOVERY_FILE = "/run/kubewright/discovery.conf";
export const EXTERNAL_ETCD = {
  caFile: "/etc/kubewright/etcd/ca.crt",
  certFile: "/etc/kubewright/etcd/client.crt",
  keyFile: "/etc/kubewright/etcd/client.key",
};

type View = Pick<Cluster, "settings" | "record">;

const named = (args: Record<string, string>): { name: string; value: string }[] =>
  Object.entries(args).map(([name, value]) => ({ name, value }));

export function stableEndpoint({ virtual_ip, control_plane_endpoint }: Settings): Endpoint | undefined {
  return virtual_ip ? { host: virtual_ip, port: API_PORT } : parseEndpoint(control_plane_endpoint);
}

/** Our defaults, or what an adopted cluster had; then what the inputs say; then `kubeadm_config`. */
function layered({ settings, record }: View, defaults: KubeadmDocument, fromInputs: object): KubeadmDocument {
  const base = record.inherited?.find(({ kind }) => kind === defaults.kind) ?? defaults;
  return mergeByKind(base, [{ ...fromInputs, kind: defaults.kind }, ...settings.kubeadm_config]);
}

/** `sans` are the names of the one master that the document is for. The document kept in the cluster has none. */
export function clusterConfiguration(cluster: View, sans: string[] = []): KubeadmDocument {
  const { settings } = cluster;
  const endpoint = stableEndpoint(settings);
  const extraVolumes = settings.extra_files.map(({ path }, index) => ({
    name: `kubewright-file-${index}`,
    hostPath: path,
    mountPath: path,
    readOnly: true,
    pathType: "File",
  }));
  const { endpoints, ca_file } = settings.external_etcd;
  const cloud: Record<string, string> = settings.external_cloud_provider ? { "cloud-provider": "external" } : {};
  const defaults = {
    apiVersion,
    kind: "ClusterConfiguration",
    clusterName: settings.cluster_name,
    imageRepository: settings.image_repository,
    // At the default of 20 requests a second, starting its controllers holds a new cluster up for several seconds.
    controllerManager: { extraArgs: named({ "kube-api-qps": "100", "kube-api-burst": "200" }) },
  };
  return layered(cluster, defaults, {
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
    controllerManager: { extraArgs: named({ ...cloud, ...settings.controller_manager_args }), extraVolumes },
    scheduler: { extraArgs: named(settings.scheduler_args), extraVolumes },
    etcd: endpoints.length > 0 ? { external: { endpoints, ...(ca_file ? EXTERNAL_ETCD : {}) } } : undefined,
    dns: settings.dns_enabled ? undefined : { disabled: true },
    proxy: settings.kube_proxy ? undefined : { disabled: true },
  });
}

export function kubeletConfiguration(cluster: View): KubeadmDocument {
  const { settings } = cluster;
  const defaults = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    cgroupDriver: "systemd",
  };
  return layered(cluster, { ...defaults, clusterDNS: [dnsAddress(settings)] }, {});
}

export function proxyConfiguration(cluster: View): KubeadmDocument {
  return layered(cluster, { apiVersion: "kubeproxy.config.k8s.io/v1alpha1", kind: "KubeProxyConfiguration" }, {});
}

/** The names by which this master is reached, beyond those that kubeadm adds: the SSH address may be a public one. */
export function masterSans({ member }: Place): string[] {
  const reached = [member.address, member.sshHost ?? ""].flatMap(
    (name) => parseEndpoint(name === member.sshHost && isIP(name) === 6 ? `[${name}]` : name)?.host.toLowerCase() ?? [],
  );
  return [...new Set([member.name, member.nodeAddress, ...reached])];
}

/** A check that the user waived in our preflight would fail again in kubeadm's, under these names. */
const KUBEADM_CHECKS: Partial<Record<Settings["ignore_checks"][number], string[]>> = {
  cpu: ["NumCPU"],
  memory: ["Mem"],
  cgroups: ["SystemVerification"],
  kernel: ["SystemVerification"],
  ports: [API_PORT, 2379, 2380, 10250, 10257, 10259].map((port) => `Port-${port}`),
};

function nodeRegistration(place: Place): object {
  const waived = place.cluster.settings.ignore_checks.flatMap((check) => KUBEADM_CHECKS[check] ?? []);
  return {
    name: place.member.name,
    criSocket: CRI_SOCKET,
    taints: wantedMarks(place).taints,
    imagePullSerial: false,
    ignorePreflightErrors: [...new Set(waived)],
  };
}

/** All four documents, for `kubeadm init` and its phases on this master. */
export function initDocuments(place: Place, token?: string): KubeadmDocument[] {
  const { cluster, member } = place;
  const init = {
    apiVersion,
    kind: "InitConfiguration",
    bootstrapTokens: token ? [{ token }] : undefined,
    localAPIEndpoint: { advertiseAddress: member.nodeAddress, bindPort: API_PORT },
    nodeRegistration: nodeRegistration(place),
  };
  return [
    mergeByKind(init, cluster.settings.kubeadm_config),
    clusterConfiguration(cluster, masterSans(place)),
    kubeletConfiguration(cluster),
    proxyConfiguration(cluster),
  ];
}

/** Discovery by token waits for a signature that kubeadm asks for only every 5 s, so a known CA goes in a file. */
export function joinConfiguration(place: Place, { endpoint, token, caCertificate, caHashes }: Ticket): KubeadmDocument {
  const { cluster, member } = place;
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
    nodeRegistration: nodeRegistration(place),
    timeouts: { discovery: "90s" },
  };
  return mergeByKind(join, cluster.settings.kubeadm_config);
}

/** The folder of patches and the waived checks that this node was initialised or joined with. */
export function registrationOf(place: Place): { patches?: string; ignoredChecks: string[] } {
  const { settings, record } = place.cluster;
  const kind = record.initOn === place.member.address ? "InitConfiguration" : "JoinConfiguration";
  const merged = mergeByKind({ kind, nodeRegistration: nodeRegistration(place) }, settings.kubeadm_config) as {
    patches?: { directory?: string };
    nodeRegistration?: { ignorePreflightErrors?: string[] };
  };
  return { patches: merged.patches?.directory, ignoredChecks: merged.nodeRegistration?.ignorePreflightErrors ?? [] };
}
