/** Flannel over VXLAN. It enforces no NetworkPolicy itself, so kube-network-policies runs beside it, as in its chart. */
import * as z from "zod";
import type { Download } from "../bundle/pinned.js";
import type { Cluster } from "../cluster/cluster.js";
import { readInputs } from "../kinds/inputs.js";
import { onMaster } from "../kubernetes/kubectl.js";
import type { KubeObject } from "../kubernetes/objects.js";
import type { Settings } from "../settings/cluster.js";
import { setting } from "../settings/define.js";
import { familiesOf, rangeOf } from "../settings/families.js";
import { flag } from "../settings/values.js";
import { sh } from "../ssh/shell.js";
import { needsKubeProxy, type Network, type Rollout } from "./network.js";
import { commonOptions, mtuFault, VXLAN_BYTES } from "./options.js";
import { imageFrom, PinnedObjects, type PodContainer, restartWith } from "./pinned-objects.js";

const VERSION = "v0.28.9";
const MANIFEST: Download = {
  url: `https://raw.githubusercontent.com/flannel-io/flannel/${VERSION}/Documentation/kube-flannel.yml`,
  sha256: "e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0",
};
const IMAGES = [`ghcr.io/flannel-io/flannel:${VERSION}`, "ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3"];

/** The name of the policy controller's DaemonSet, of its container and of its nftables table. */
const CONTROLLER = "kube-network-policies";
const CONTROLLER_VERSION = "v1.1.1";
const CONTROLLER_MANIFEST: Download = {
  url: `https://raw.githubusercontent.com/kubernetes-sigs/${CONTROLLER}/${CONTROLLER_VERSION}/install.yaml`,
  sha256: "5491e0364d32e74807bc80abcf4264a2e9b9a98c6d4a96cf55dc7770fae1aa19",
};
const CONTROLLER_IMAGE = `registry.k8s.io/networking/${CONTROLLER}:${CONTROLLER_VERSION}`;
const DO_WITHOUT = "Set flannel.network_policy to false to do without NetworkPolicy.";

const options = z.strictObject({
  ...commonOptions,
  network_policy: flag.prefault(true).describe("Whether to run the policy controller, which needs nft_queue."),
});
type Options = z.output<typeof options>;

const inputs = {
  flannel: setting(options, { default: {}, blueprints: "all", description: "The options of the flannel network." }),
};
const optionsIn = (settings?: Settings): Options => readInputs(inputs, settings).flannel;

const imagesOf = ({ registry }: Options): string[] => IMAGES.map((image) => imageFrom(registry, image));

/** Left alone, Flannel takes the interface of the default route, which often is not the one that reaches its peers. */
function useNodeAddresses(flanneld: PodContainer, command: string[], podCidr: string): void {
  const [first, second] = familiesOf(podCidr);
  const fieldRef = { apiVersion: "v1", fieldPath: second ? "status.hostIPs" : "status.hostIP" };
  flanneld.env = [...(flanneld.env ?? []), { name: "NODE_ADDRESSES", valueFrom: { fieldRef } }];
  if (!second) {
    flanneld.args = [...(flanneld.args ?? []), "--iface=$(NODE_ADDRESSES)"];
    return;
  }
  const addresses = ["${NODE_ADDRESSES%,*}", "${NODE_ADDRESSES#*,}"];
  const [ipv4, ipv6] = first === "IPv4" ? addresses : addresses.toReversed();
  flanneld.command = ["/bin/sh", "-c", `exec "$0" "$@" --iface="${ipv4}" --public-ipv6="${ipv6}"`, ...command];
}

export function adaptFlannel(manifest: PinnedObjects, settings: Settings): KubeObject[] {
  const flannel = optionsIn(settings);
  const [ipv4, ipv6] = [rangeOf(settings.pod_cidr, "IPv4"), rangeOf(settings.pod_cidr, "IPv6")];
  // kube-system is where kubewright looks for the pods that keep a node from working.
  manifest.moveNamespace("kube-flannel", "kube-system");
  manifest.useImages(imagesOf(flannel));
  const config = manifest.editJsonConfig("kube-flannel-cfg", "net-conf.json", ["Network", "Backend.Type"], (given) => ({
    ...given,
    Network: ipv4,
    ...(!ipv4 && { EnableIPv4: false }),
    ...(ipv6 && { EnableIPv6: true, IPv6Network: ipv6 }),
    // Flannel's MTU is that of the link between the machines.
    Backend: { Type: "vxlan", MTU: flannel.mtu && flannel.mtu + VXLAN_BYTES },
  }));
  const pod = manifest.pod("DaemonSet", "kube-flannel-ds");
  const flanneld = manifest.container(pod, "kube-flannel");
  useNodeAddresses(flanneld, manifest.need(flanneld.command, "command for flanneld"), settings.pod_cidr);
  manifest.need(pod.metadata.labels?.app === "flannel" || undefined, "label app=flannel on its pods");
  // Its own tolerations leave out the nodes of a pool with a NoExecute taint.
  pod.spec.tolerations = [{ operator: "Exists" }];
  // The maker's probe can take 15 s to notice a start, and each node's verification waits for it.
  const probe = manifest.need(flanneld.readinessProbe as object | undefined, "readiness probe for flanneld");
  flanneld.readinessProbe = { ...probe, initialDelaySeconds: 1, periodSeconds: 3, failureThreshold: 10 };
  restartWith(pod, config);
  return manifest.objects;
}

/** On a kernel that refuses its rules, the controller keeps running and enforces nothing. This stops its pod instead. */
function checkQueue(image: string): PodContainer {
  const rules = "table inet kubewright-check { chain check { queue num 98; }; }";
  const refusal = `This kernel has no nft_queue, so no NetworkPolicy would hold. ${DO_WITHOUT}`;
  return {
    name: "check-kernel",
    image,
    command: ["/bin/sh", "-c", sh`nft --check ${rules} || { echo ${refusal}; exit 1; }`.text],
    securityContext: { capabilities: { add: ["NET_ADMIN"] } },
  };
}

export function adaptController(manifest: PinnedObjects, settings: Settings): KubeObject[] {
  const flannel = optionsIn(settings);
  manifest.useImages([imageFrom(flannel.registry, CONTROLLER_IMAGE)]);
  const pod = manifest.pod("DaemonSet", CONTROLLER);
  const controller = manifest.container(pod, CONTROLLER);
  // By default it admits whatever it has no time to judge, and offers its metrics to the whole network.
  const args = manifest.need(controller.args, "arguments for the controller");
  controller.args = [...args, "--fail-open=false", "--metrics-bind-address=127.0.0.1:9080"];
  manifest.need(pod.metadata.labels?.app === CONTROLLER || undefined, `label app=${CONTROLLER} on its pods`);
  pod.spec.initContainers = [...(pod.spec.initContainers ?? []), checkQueue(imagesOf(flannel)[0]!)];
  pod.spec.tolerations = [{ operator: "Exists" }];
  pod.spec.priorityClassName = "system-node-critical";
  return manifest.objects;
}

async function objects(cluster: Cluster): Promise<KubeObject[]> {
  const { settings } = cluster;
  const own = adaptFlannel(await PinnedObjects.read(cluster, MANIFEST), settings);
  if (!optionsIn(settings).network_policy) return own;
  return [...own, ...adaptController(await PinnedObjects.read(cluster, CONTROLLER_MANIFEST), settings)];
}

/** Admission warns only those who apply a policy from now on, so the policies that the cluster has are named here. */
async function rollout(cluster: Cluster): Promise<Rollout> {
  const { settings, record, ctx } = cluster;
  if (optionsIn(settings).network_policy || !record.networkApplied) return { objects: await objects(cluster) };
  const script = sh`kubectl -n kube-system get daemonset ${CONTROLLER} --ignore-not-found -o name; echo ---
    kubectl get networkpolicies -A -o 'jsonpath={range .items[*]}{.metadata.namespace}/{.metadata.name}{" "}{end}'`;
  const [running = "", listed = ""] = (await onMaster(cluster, "list the network policies", script)).split("---\n");
  const policies = listed.split(/\s+/).filter(Boolean).join(", ");
  const losses = policies
    ? [`With flannel.network_policy off, these NetworkPolicies have no effect: ${policies}.`]
    : [];
  if (!running.trim()) for (const loss of losses.splice(0)) ctx.logger.warn(loss);
  return { objects: await objects(cluster), losses };
}

/**
 * A controller that was killed leaves a table that drops the packets of its pods' addresses. Many machines have no nft,
 * but Flannel's image does. Neither the table nor /run/flannel outlasts a reboot.
 */
const removeTable = sh`if command -v nft >/dev/null; then
    nft delete table inet ${CONTROLLER} 2>/dev/null || true
  else
    for image in $(ctr -n k8s.io images ls -q 2>/dev/null | grep '/flannel:' | tail -n 1); do
      timeout 60 ctr -n k8s.io run --rm --net-host --cap-add CAP_NET_ADMIN "$image" kubewright-reset \
        nft delete table inet ${CONTROLLER} </dev/null >/dev/null 2>&1 || true
    done
  fi`;

export const flannel: Network = {
  name: "flannel",
  inputs,
  faults: (settings) => ({ ...needsKubeProxy(settings), ...mtuFault(settings, optionsIn(settings)) }),
  downloads: (settings) => [MANIFEST, ...(optionsIn(settings).network_policy ? [CONTROLLER_MANIFEST] : [])],
  images(settings) {
    const chosen = optionsIn(settings);
    return [...imagesOf(chosen), ...(chosen.network_policy ? [imageFrom(chosen.registry, CONTROLLER_IMAGE)] : [])];
  },
  objects,
  rollout,
  ignoresPolicies: (settings) => !optionsIn(settings).network_policy,
  daemons: (settings) => ({
    label: "app",
    values: ["flannel", ...(optionsIn(settings).network_policy ? [CONTROLLER] : [])],
  }),
  needs(settings) {
    const policies = optionsIn(settings).network_policy;
    return {
      ports: ["8472/udp"],
      localPorts: ["8081/tcp", ...(policies ? ["9080/tcp"] : [])],
      kernel: { modules: { vxlan: "", ...(policies && { nft_queue: DO_WITHOUT }) } },
      oneInterface: true,
    };
  },
  cleanUp: {
    links: ["flannel.1", "flannel-v6.1"],
    rules: "(^:|-[Ajg] )FLANNEL-",
    remove: sh`if [ -d /run/flannel ]; then
      ${removeTable}
      rm -rf /run/flannel /opt/cni/bin/flannel
    fi`,
  },
};
