/** MetalLB in its layer 2 mode: one node answers ARP or NDP for each Service's address. */
import type { Cluster } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { describe, entryOf, setOf } from "../kubernetes/applied/inventory.js";
import { readPinnedManifest } from "../kubernetes/applied/source.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { type KubeObject, objectsIn } from "../kubernetes/objects.js";
import { proxyConfiguration } from "../kubeadm/config.js";
import { rangesOverlap } from "../settings/address-ranges.js";
import { familyOf } from "../settings/families.js";
import { valueAt } from "../settings/kubeadm-documents.js";
import { balancedRanges, loadBalancerInputs } from "../settings/services.js";
import { sh } from "../ssh/shell.js";
import type { ClusterService } from "./addon.js";
import { addressFaults } from "./metallb-addresses.js";
import { type BalancedService, listBalanced, NAMESPACE, POOL, verifyLoadBalancer } from "./metallb-probe.js";
import { BUSYBOX } from "./probe-job.js";
import { masterTolerations, objectNamed, templateOf, tolerationsFor } from "./upstream.js";

const VERSION = "v0.16.1";
const MANIFEST = {
  url: `https://raw.githubusercontent.com/metallb/metallb/${VERSION}/config/manifests/metallb-native.yaml`,
  sha256: "bf25feebb7582ca7df845efd52ffbc2960d6cbf4cfc972f47fded9f788b67f0b",
};

/** The kinds that people write. MetalLB writes its other kinds itself. */
const CONFIGURATION = [
  "ipaddresspools",
  "l2advertisements",
  "bgpadvertisements",
  "bgppeers",
  "bfdprofiles",
  "communities",
];

/** MetalLB takes no bare address. */
const asRange = (given: string): string =>
  /[-/]/.test(given) ? given.replaceAll(/\s/g, "") : `${given}/${familyOf(given) === "IPv4" ? 32 : 128}`;

function poolObjects(ranges: string[]): KubeObject[] {
  const common = (): Pick<KubeObject, "apiVersion" | "metadata"> => ({
    apiVersion: "metallb.io/v1beta1",
    metadata: { name: POOL, namespace: NAMESPACE },
  });
  // A CIDR range may hold a network's own address or its broadcast address.
  const avoidBuggyIPs = ranges.some((range) => /^[\d.]+\/(?!32)/.test(range));
  const nodeSelectors = [
    { key: "node.kubernetes.io/exclude-from-external-load-balancers", operator: "DoesNotExist" },
    { key: "node-role.kubernetes.io/control-plane", operator: "Exists" },
  ].map((requirement) => ({ matchExpressions: [requirement] }));
  return [
    { ...common(), kind: "IPAddressPool", spec: { addresses: ranges.map(asRange), avoidBuggyIPs } },
    { ...common(), kind: "L2Advertisement", spec: { ipAddressPools: [POOL], nodeSelectors } },
  ];
}

export function adjustMetalLb(objects: KubeObject[], cluster: Pick<Cluster, "pools" | "settings">): KubeObject[] {
  const controller = templateOf(objectNamed(objects, "Deployment", "controller")).spec;
  Object.assign(controller, { tolerations: masterTolerations(cluster), priorityClassName: "system-cluster-critical" });
  // With externalTrafficPolicy Local, only a node that has the pod may announce it, so every node needs a speaker.
  const speaker = templateOf(objectNamed(objects, "DaemonSet", "speaker")).spec;
  Object.assign(speaker, { tolerations: tolerationsFor(cluster.pools), priorityClassName: "system-node-critical" });
  // kubeadm excludes masters, which may be all the nodes there are. The L2Advertisement honours that label on workers.
  speaker.containers[0]?.args?.push("--ignore-exclude-lb");

  // The controller serves these webhooks. While it is down, the plan and the apply that would mend it must still work.
  const { webhooks } = objectNamed(objects, "ValidatingWebhookConfiguration", "metallb-webhook-configuration");
  for (const webhook of webhooks as { name: string; failurePolicy: string }[]) {
    if (/^(ipaddresspool|l2advertisement)validation/.test(webhook.name)) webhook.failurePolicy = "Ignore";
  }
  return [...objects, ...poolObjects(balancedRanges(cluster.settings))];
}

function faults(cluster: Cluster): Record<string, string | false> {
  const proxy = proxyConfiguration(cluster);
  const answersAll = cluster.settings.kube_proxy && proxy.mode === "ipvs" && !valueAt(proxy, "ipvs.strictARP");
  return {
    load_balancer: addressFaults(cluster).join(" "),
    kubeadm_config:
      answersAll &&
      "load_balancer needs ipvs.strictARP in kube-proxy's ipvs mode, or every node answers for its addresses.",
  };
}

const nameServices = (services: BalancedService[]): string =>
  services.map(({ name, addresses }) => `${name} (${addresses.join(", ")})`).join(", ");

async function changeLosses(cluster: Cluster): Promise<string[]> {
  const ranges = balancedRanges(cluster.settings);
  const isKept = (address: string): boolean => ranges.some((range) => rangesOverlap(range, address));
  const moved = (await listBalanced(cluster)).filter(
    ({ pool, addresses }) => pool === POOL && !addresses.every(isKept),
  );
  return moved.length > 0
    ? [`These Services lose their addresses, which are no longer listed: ${nameServices(moved)}.`]
    : [];
}

async function usersConfiguration(cluster: Cluster): Promise<string[]> {
  const script = sh`kinds=$(kubectl get crd ${CONFIGURATION.map((kind) => `${kind}.metallb.io`)} --ignore-not-found -o name)
    [ -z "$kinds" ] || kubectl get "$(printf '%s\n' "$kinds" | cut -d/ -f2 | paste -sd,)" --all-namespaces -o json`;
  const objects = objectsIn(await onMaster(cluster, "read MetalLB's configuration", script));
  return objects.filter((object) => setOf(object) !== "service-metallb").map((object) => describe(entryOf(object)));
}

async function removalLosses(cluster: Cluster): Promise<string[]> {
  const [services, objects] = await Promise.all([listBalanced(cluster), usersConfiguration(cluster)]);
  return [
    services.length > 0 && `These Services no longer answer at their addresses: ${nameServices(services)}.`,
    objects.length > 0 && `These objects are deleted with MetalLB's definitions: ${objects.join(", ")}.`,
  ].filter((sentence) => sentence !== false);
}

async function beforeRemoval(cluster: Cluster): Promise<void> {
  const objects = cluster.ctx.asksFirst ? [] : await usersConfiguration(cluster);
  if (objects.length === 0) return;
  throw new KubewrightError({
    code: "object-not-ours",
    message: `Removing MetalLB would delete ${objects.join(", ")}, which kubewright did not create.`,
    advice: "This engine cannot ask first. Delete them yourself, then run the update again.",
  });
}

export const metalLb: ClusterService = {
  name: "metallb",
  inputs: loadBalancerInputs,
  isOn: (settings) => balancedRanges(settings).length > 0,
  faults,
  // The speakers tell each other that they are alive.
  ports: () => ["7946/tcp", "7946/udp"],
  images: () => [`quay.io/metallb/controller:${VERSION}`, `quay.io/metallb/speaker:${VERSION}`, BUSYBOX],
  downloads: () => [MANIFEST],
  objects: async (cluster) => adjustMetalLb(await readPinnedManifest(cluster, MANIFEST), cluster),
  verify: verifyLoadBalancer,
  changeLosses,
  removalLosses,
  beforeRemoval,
};
