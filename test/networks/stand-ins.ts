/** The least that has the shape of the makers' manifests. */
import type { KubeObject } from "../../plugin/kubernetes/objects.js";
import { PinnedObjects } from "../../plugin/networks/pinned-objects.js";
import { object } from "../addons/api.js";

const workload = (kind: string, name: string, namespace: string, labels: object, spec: object): KubeObject =>
  object(kind, name, namespace, { spec: { template: { metadata: { labels }, spec } } });
const variables = (...names: string[]): object[] => names.map((name) => ({ name, value: "maker's" }));

const OBJECTS = {
  flannel: (): KubeObject[] => [
    object("Namespace", "kube-flannel"),
    object("ClusterRoleBinding", "flannel", undefined, { subjects: [{ name: "flannel", namespace: "kube-flannel" }] }),
    object("ConfigMap", "kube-flannel-cfg", "kube-flannel", {
      data: { "net-conf.json": '{"Network": "192.0.2.0/24", "Other": 1, "Backend": {"Type": "vxlan"}}' },
    }),
    workload(
      "DaemonSet",
      "kube-flannel-ds",
      "kube-flannel",
      { app: "flannel" },
      {
        initContainers: [{ name: "plugin", image: "maker/flannel-cni-plugin:0" }],
        containers: [
          { name: "kube-flannel", image: "maker/flannel:0", command: ["echo"], args: ["--own"], readinessProbe: {} },
        ],
      },
    ),
  ],
  controller: (): KubeObject[] => [
    workload(
      "DaemonSet",
      "kube-network-policies",
      "kube-system",
      { app: "kube-network-policies" },
      {
        containers: [{ name: "kube-network-policies", image: "maker/kube-network-policies:0", args: ["netpol"] }],
      },
    ),
  ],
  calico: (): KubeObject[] => [
    object("ConfigMap", "calico-config", "kube-system", {
      data: { veth_mtu: "0", cni_network_config: '{"mtu": __MTU__, "ipam": {"type": "calico-ipam"}}' },
    }),
    workload(
      "DaemonSet",
      "calico-node",
      "kube-system",
      { "k8s-app": "calico-node" },
      {
        initContainers: [{ name: "install-cni", image: "maker/cni:0" }],
        containers: [
          {
            name: "calico-node",
            image: "maker/node:0",
            env: variables("IP", "CALICO_IPV4POOL_VXLAN", "CALICO_IPV6POOL_VXLAN", "FELIX_IPV6SUPPORT"),
          },
        ],
      },
    ),
    workload(
      "Deployment",
      "calico-kube-controllers",
      "kube-system",
      {},
      {
        containers: [
          { name: "calico-kube-controllers", image: "maker/kube-controllers:0", env: variables("ENABLED_CONTROLLERS") },
        ],
      },
    ),
  ],
};

export type StandIn = keyof typeof OBJECTS;

/** `renamed` is a word that a later release of the maker spells otherwise. */
export function standIn(name: StandIn, renamed?: string): PinnedObjects {
  const text = JSON.stringify(OBJECTS[name]());
  const objects = JSON.parse(renamed ? text.replaceAll(renamed, renamed.replace(/\w+/, "x")) : text) as KubeObject[];
  return new PinnedObjects({ url: `https://maker.example/${name}.yaml`, sha256: "" }, objects);
}
