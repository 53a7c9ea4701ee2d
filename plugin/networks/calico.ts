/** Calico over VXLAN, without BGP and without its operator. */
import * as z from "zod";
import type { Download } from "../bundle/pinned.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { membersOf } from "../cluster/record.js";
import { readInputs } from "../kinds/inputs.js";
import { onMaster } from "../kubernetes/kubectl.js";
import type { KubeObject } from "../kubernetes/objects.js";
import type { Settings } from "../settings/cluster.js";
import { setting } from "../settings/define.js";
import { rangeOf } from "../settings/families.js";
import { sh } from "../ssh/shell.js";
import { needsKubeProxy, type Network } from "./network.js";
import { type CommonOptions, commonOptions, mtuFault } from "./options.js";
import { imageFrom, PinnedObjects, restartWith, setVariables } from "./pinned-objects.js";

const VERSION = "v3.32.1";
const MANIFEST: Download = {
  url: `https://raw.githubusercontent.com/projectcalico/calico/${VERSION}/manifests/calico-vxlan.yaml`,
  sha256: "c2ab4f9a4ecde01d66e6f040d6745cd7f174d5ded573164c809ffb9f40a9d566",
};

const inputs = {
  calico: setting(z.strictObject(commonOptions), { default: {}, description: "The options of the calico network." }),
};
const optionsIn = (settings?: Settings): CommonOptions => readInputs(inputs, settings).calico;

const images = (settings?: Settings): string[] =>
  ["node", "cni", "kube-controllers"].map((name) =>
    imageFrom(optionsIn(settings).registry, `quay.io/calico/${name}:${VERSION}`),
  );

/** Calico's image has its own builds of these, and would put them over the machine's. */
const OTHERS_PLUGINS = ["flannel", "host-local", "loopback", "portmap", "tuning"];

/** Calico takes the smallest MTU among the interfaces with such names. */
const USUAL_INTERFACES = "^((en|wl|ww|sl|ib)[Pcopsvx].*|(eth|wlan|wwan).*)";

const MTU_PATTERN = "FELIX_MTUIFACEPATTERN";

/** Adds those interfaces of the nodes that Calico would overlook, such as a VPN's. */
function mtuPattern(interfaces: string[]): string | undefined {
  const others = interfaces.filter((name) => name && !new RegExp(USUAL_INTERFACES).test(name));
  const patterns = [...new Set(others.map((name) => `^${name.replace(/[^\w-]/g, ".")}$`))].sort();
  return patterns.length > 0 ? [USUAL_INTERFACES, ...patterns].join("|") : undefined;
}

const interfacesOf = ({ record }: Cluster): string[] => membersOf(record).map((member) => member.interface);

/** An interface stays in the pattern when its last node leaves, so that Calico need not restart for that. */
async function interfacesInUse(cluster: Cluster): Promise<string[]> {
  if (!cluster.record.networkApplied || optionsIn(cluster.settings).mtu) return [];
  const path = `jsonpath={.spec.template.spec.containers[0].env[?(@.name=="${MTU_PATTERN}")].value}`;
  const script = sh`kubectl -n kube-system get daemonset calico-node --ignore-not-found -o ${path}`;
  const pattern = await onMaster(cluster, "look at Calico", script);
  return [...pattern.matchAll(/\|\^([\w.-]+)\$/g)].map(([, name]) => name!);
}

/** A node on a VPN has a smaller MTU than its physical interface. */
async function fitTo({ cluster, member }: ClusterNode): Promise<void> {
  if (optionsIn(cluster.settings).mtu || !mtuPattern([member.interface])) return;
  const known = await interfacesInUse(cluster);
  if (mtuPattern([...known, member.interface]) === mtuPattern(known)) return;
  const variable = `${MTU_PATTERN}=${mtuPattern([...known, ...interfacesOf(cluster)])}`;
  const script = sh`kubectl -n kube-system set env daemonset/calico-node -c calico-node --field-manager kubewright ${variable}`;
  await onMaster(cluster, "tell Calico of an interface", script);
}

/** `interfaces` are those that carry the nodes' addresses. */
export function adaptCalico(manifest: PinnedObjects, settings: Settings, interfaces: string[]): KubeObject[] {
  const { mtu } = optionsIn(settings);
  const [ipv4, ipv6] = [rangeOf(settings.pod_cidr, "IPv4"), rangeOf(settings.pod_cidr, "IPv6")];
  manifest.useImages(images(settings));
  const podMtu = manifest.editConfig("calico-config", "veth_mtu", () => String(mtu ?? 0));
  // The text has placeholders that keep it from being JSON.
  const cni = manifest.editConfig("calico-config", "cni_network_config", (text) => {
    const ipam = manifest.need(/"type":\s*"calico-ipam"/.exec(text)?.[0], "calico-ipam in cni_network_config");
    return text.replace(ipam, `${ipam}, "assign_ipv4": "${Boolean(ipv4)}", "assign_ipv6": "${Boolean(ipv6)}"`);
  });

  const pod = manifest.pod("DaemonSet", "calico-node");
  setVariables(manifest.container(pod, "install-cni"), { SKIP_CNI_BINARIES: OTHERS_PLUGINS.join(",") });
  const node = manifest.container(pod, "calico-node");
  manifest.changeVariables(node, {
    IP: ipv4 ? "autodetect" : "none",
    // The maker's CrossSubnet sends pod addresses bare within a subnet, and most clouds drop those.
    CALICO_IPV4POOL_VXLAN: "Always",
    CALICO_IPV6POOL_VXLAN: "Always",
    FELIX_IPV6SUPPORT: String(Boolean(ipv6)),
  });
  setVariables(node, {
    CALICO_IPV4POOL_CIDR: ipv4 ?? "none",
    CALICO_IPV6POOL_CIDR: ipv6 ?? "none",
    IP_AUTODETECTION_METHOD: "kubernetes-internal-ip",
    ...(ipv6 && {
      IP6: "autodetect",
      IP6_AUTODETECTION_METHOD: "kubernetes-internal-ip",
      CALICO_IPV6POOL_NAT_OUTGOING: "true",
      FELIX_VXLANMTUV6: mtu?.toString(),
    }),
    FELIX_USAGEREPORTINGENABLED: "false",
    // It comes last, where `kubectl set env` puts it too.
    [MTU_PATTERN]: mtu ? undefined : mtuPattern(interfaces),
  });
  manifest.need(
    pod.metadata.labels?.["k8s-app"] === "calico-node" || undefined,
    "label k8s-app=calico-node on its pods",
  );
  restartWith(pod, podMtu + cni);

  // Its other controller gives addresses to LoadBalancer Services, which is the work of load_balancer.
  const controllers = manifest.pod("Deployment", "calico-kube-controllers");
  manifest.changeVariables(manifest.container(controllers, "calico-kube-controllers"), { ENABLED_CONTROLLERS: "node" });
  return manifest.objects;
}

async function objects(cluster: Cluster, known: string[] = []): Promise<KubeObject[]> {
  return adaptCalico(await PinnedObjects.read(cluster, MANIFEST), cluster.settings, [
    ...known,
    ...interfacesOf(cluster),
  ]);
}

/** Calico's routes carry the protocol number 80. It mounts the machine's cgroups, which `rm` must not enter. */
const remove = sh`if [ -d /var/lib/calico ]; then
    for family in -4 -6; do ip "$family" route flush proto 80 2>/dev/null || true; done
    for link in $(ip -o link show type veth | grep -oE ' cali[0-9a-f]{11}@' | tr -d @); do
      ip link delete "$link" 2>/dev/null || true
    done
    for set in $(ipset list -n 2>/dev/null | grep '^cali[46]'); do ipset destroy "$set" 2>/dev/null || true; done
    for table in 'ip calico' 'ip6 calico' 'arp calico-arp'; do nft delete table $table 2>/dev/null || true; done
    umount /run/calico/cgroup 2>/dev/null || true
    rm -rf --one-file-system /run/calico /var/log/calico /opt/cni/bin/calico /opt/cni/bin/calico-ipam /var/lib/calico || true
  fi`;

export const calico: Network = {
  name: "calico",
  inputs,
  faults: (settings) => ({ ...needsKubeProxy(settings), ...mtuFault(settings, optionsIn(settings)) }),
  downloads: () => [MANIFEST],
  images,
  objects,
  rollout: async (cluster) => ({ objects: await objects(cluster, await interfacesInUse(cluster)) }),
  fitTo,
  daemons: () => ({ label: "k8s-app", values: ["calico-node"], others: ["calico-kube-controllers"] }),
  needs: () => ({
    ports: ["4789/udp"],
    localPorts: ["9099/tcp"],
    kernel: { modules: { vxlan: "", ip_set: "", xt_set: "" } },
  }),
  cleanUp: { links: ["vxlan.calico", "vxlan-v6.calico"], rules: '(^:|-[Ajg] )cali-|--comment "?cali:', remove },
};
