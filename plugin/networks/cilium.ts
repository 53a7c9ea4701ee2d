/** Cilium over VXLAN, as a Helm release of its maker's chart. With kube_proxy off, it serves the Services too. */
import * as z from "zod";
import type { Download } from "../bundle/pinned.js";
import type { Cluster } from "../cluster/cluster.js";
import type { ClusterView } from "../endpoints/endpoint.js";
import { isBalanced, stableEndpoint } from "../endpoints/endpoints.js";
import type { Values } from "../helm/release.js";
import { mergeValues } from "../helm/values.js";
import { readInputs } from "../kinds/inputs.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { containersOf, objectsIn } from "../kubernetes/objects.js";
import type { Settings } from "../settings/cluster.js";
import { setting } from "../settings/define.js";
import { rangeOf } from "../settings/families.js";
import { valueAt } from "../settings/kubeadm-documents.js";
import { API_PORT, type Endpoint } from "../settings/ranges.js";
import { sh } from "../ssh/shell.js";
import { checkValuesKnown, leavesOf } from "./chart-values.js";
import type { Network } from "./network.js";
import { commonOptions, mtuFault, VXLAN_BYTES } from "./options.js";
import { imageFrom } from "./pinned-objects.js";

const VERSION = "1.20.0";
const CHART: Download = {
  url: `https://helm.cilium.io/cilium-${VERSION}.tgz`,
  sha256: "c5f013912360d1a334f44ef25f36da59ba3414cdb48f466ee12d0c4fdff27883",
};
const IMAGES = {
  agent: `quay.io/cilium/cilium:v${VERSION}`,
  operator: `quay.io/cilium/operator-generic:v${VERSION}`,
  envoy: "quay.io/cilium/cilium-envoy:v1.37.5-1782911245-7cffc778c923f68a77954a53b1a98d6b5353f004",
};

const options = z.strictObject({
  ...commonOptions,
  values: z.record(z.string(), z.unknown()).prefault({}).describe("More values for Cilium's chart."),
});

const inputs = {
  cilium: setting(options, { default: {}, blueprints: "all", description: "The options of the cilium network." }),
};
const optionsIn = (settings?: Settings): z.output<typeof options> => readInputs(inputs, settings).cilium;
const userValue = (settings: Settings, path: string): unknown => valueAt(optionsIn(settings).values, path);

/** By the chart's value, the input that decides it. The rest of the cluster goes by those inputs. */
const DECIDED = {
  "ipam.mode": "pod_cidr",
  "ipv4.enabled": "pod_cidr",
  "ipv6.enabled": "pod_cidr",
  kubeProxyReplacement: "kube_proxy",
  k8sServiceHost: "the cluster's endpoint",
  k8sServicePort: "the cluster's endpoint",
  MTU: "cilium.mtu",
};

/** Without kube-proxy, Cilium cannot reach the API through its Service. With balancers, each node has it on loopback. */
function apiAddress(cluster: ClusterView): Endpoint {
  const local = { host: "127.0.0.1", port: API_PORT };
  return isBalanced(cluster) ? local : (stableEndpoint(cluster) ?? cluster.record.endpoint ?? local);
}

/** The values that kubewright sets. The user's go over them. */
export function ciliumValues(cluster: ClusterView): Values {
  const { settings } = cluster;
  const { mtu, registry } = optionsIn(settings);
  const [ipv4, ipv6] = (["IPv4", "IPv6"] as const).map((family) => Boolean(rangeOf(settings.pod_cidr, family)));
  // By its tag alone, an image is the one that machines pull ahead and that bundles hold.
  const image = (name: string): Values => ({ override: imageFrom(registry, name) });
  const { host, port } = apiAddress(cluster);
  return {
    image: image(IMAGES.agent),
    rollOutCiliumPods: true,
    envoy: { image: image(IMAGES.envoy), rollOutPods: true },
    // A second replica would wait for ever on a cluster of one node, and pods work while the operator is away.
    operator: { image: image(IMAGES.operator), rollOutPods: true, replicas: 1 },
    ipam: { mode: "kubernetes" },
    ipv4: { enabled: ipv4 },
    ipv6: { enabled: ipv6 },
    k8s: { requireIPv4PodCIDR: ipv4, requireIPv6PodCIDR: ipv6 },
    underlayProtocol: ipv4 ? "ipv4" : "ipv6",
    // Cilium's MTU is that of the link between the machines.
    MTU: mtu ? mtu + VXLAN_BYTES + (ipv4 ? 0 : 20) : 0,
    kubeProxyReplacement: String(!settings.kube_proxy),
    ...(!settings.kube_proxy && { k8sServiceHost: host, k8sServicePort: String(port) }),
    // Otherwise an ipBlock that names a node's address would match nothing.
    policyCIDRMatchMode: ["nodes"],
    // It would rename the CNI configurations of the machine's owner.
    cni: { exclusive: false },
    // The chart gives Hubble certificates that nothing renews.
    hubble: { enabled: false },
  };
}

async function hasStaleEndpoint(cluster: Cluster): Promise<boolean> {
  if (cluster.settings.kube_proxy) return false;
  const script = sh`kubectl -n kube-system get daemonset cilium --ignore-not-found -o json`;
  const [agent] = containersOf(objectsIn(await onMaster(cluster, "look at Cilium", script))[0]);
  const variable = (name: string): string | undefined => agent?.env?.find((each) => each.name === name)?.value;
  const { host, port } = apiAddress(cluster);
  const isCurrent = variable("KUBERNETES_SERVICE_HOST") === host && variable("KUBERNETES_SERVICE_PORT") === `${port}`;
  return agent !== undefined && !isCurrent;
}

const runsEnvoy = (settings: Settings): boolean =>
  userValue(settings, "envoy.enabled") !== false && userValue(settings, "l7Proxy") !== false;

function needs(settings: Settings): ReturnType<NonNullable<Network["needs"]>> {
  const value = (path: string): unknown => userValue(settings, path);
  const tunnel = value("tunnelProtocol") === "geneve" ? "geneve" : "vxlan";
  const wireguard = value("encryption.enabled") === true && value("encryption.type") === "wireguard";
  const ports = [
    `${Number(value("tunnelPort")) || { vxlan: 8472, geneve: 6081 }[tunnel]}/udp`,
    "4240/tcp",
    wireguard && "51871/udp",
    value("hubble.enabled") === true && "4244/tcp",
  ];
  return {
    ports: ports.filter((port) => port !== false),
    localPorts: ["9234/tcp", "9878/tcp", "9879/tcp", "9963/tcp", "9964/tcp"],
    kernel: { least: "5.10", modules: { [tunnel]: "", ...(wireguard && { wireguard: "" }) } },
  };
}

/**
 * Its programs stay attached for as long as they are pinned, or, on kernels before 6.6, as tc filters. They would go on
 * translating the Services of a cluster that is gone. It also mounts the machine's cgroups, which `rm` must not enter.
 */
const remove = sh`if [ -d /run/cilium ] || [ -e /opt/cni/bin/cilium-cni ]; then
    for link in $(ip -o link show | cut -d' ' -f2 | sed 's/[:@].*//'); do
      case $link in lxc????????????) ip link delete "$link" 2>/dev/null || true; continue ;; esac
      for hook in ingress egress; do
        for pref in $(tc filter show dev "$link" "$hook" 2>/dev/null | sed -n 's/.* pref \([0-9]*\) bpf .* cil_.*/\1/p'); do
          tc filter delete dev "$link" "$hook" pref "$pref" || true
        done
      done
    done
    rm -rf /sys/fs/bpf/cilium /sys/fs/bpf/tc/globals/cilium_*
    for family in -4 -6; do
      for table in 2004 2005; do
        ip "$family" rule delete table "$table" 2>/dev/null || true
        ip "$family" route flush table "$table" 2>/dev/null || true
      done
    done
    umount /run/cilium/cgroupv2 2>/dev/null || true
    rm -rf --one-file-system /run/cilium /etc/sysctl.d/99-zzz-override_cilium.conf /opt/cni/bin/cilium-cni || true
  fi`;

export const cilium: Network = {
  name: "cilium",
  inputs,
  faults(settings) {
    const given = leavesOf(optionsIn(settings).values);
    const decided = Object.entries(DECIDED).find(([path]) =>
      given.some((leaf) => `${path}.`.startsWith(`${leaf}.`) || leaf.startsWith(`${path}.`)),
    );
    if (!decided) return mtuFault(settings, optionsIn(settings));
    return { cilium: `values must leave out ${decided[0]}, which follows from ${decided[1]}` };
  },
  downloads: () => [CHART],
  images: (settings) => Object.values(IMAGES).map((image) => imageFrom(optionsIn(settings).registry, image)),
  objects: () => [],
  async chart(cluster) {
    const ours = ciliumValues(cluster);
    await checkValuesKnown(cluster, CHART, ours);
    const values = mergeValues(ours, optionsIn(cluster.settings).values);
    // An update that fails is rolled back. Other workflows may run while nodes are missing or down.
    const patience = { wait: cluster.ctx.workflow === "update", timeoutSeconds: 600 + 30 * cluster.nodes().length };
    return { name: "cilium", namespace: "kube-system", chart: CHART, values, ...patience };
  },
  hasStaleEndpoint,
  ignoresPolicies: (settings) =>
    userValue(settings, "policyEnforcementMode") === "never" ||
    userValue(settings, "k8sNetworkPolicy.enabled") === false ||
    userValue(settings, "policyAuditMode") === true,
  daemons: (settings) => ({
    label: "app.kubernetes.io/name",
    values: ["cilium-agent", ...(runsEnvoy(settings) ? ["cilium-envoy"] : [])],
    others: ["cilium-operator"],
  }),
  needs,
  cleanUp: {
    links: ["cilium_host", "cilium_vxlan", "cilium_geneve", "cilium_wg0", "lxc_health"],
    rules: "(^:|-[Ajg] )(OLD_)?CILIUM_",
    remove,
  },
};
