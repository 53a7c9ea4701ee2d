import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import type { NodeKind } from "../kinds/node-kind.js";
import type { Packaged } from "../kinds/packaged.js";
import type { KubeObject } from "../kubernetes/objects.js";
import type { Settings } from "../settings/cluster.js";
import type { Shape } from "../settings/define.js";

/** A pod network. To add one, write a file that exports one of these, and list it in networks.ts. */
export interface Network extends NodeKind, Packaged {
  /** The value of the input `network` that chooses it. */
  name: string;
  /** Its own inputs, which become properties of the Cluster. Read them with `readInputs`. */
  inputs?: Shape;
  /** By input, why the network cannot run with its value. A value of false means that it can. */
  faults?(settings: Settings): Record<string, string | false>;
  /** The images that every node pulls ahead. `kubewright bundle` has no settings, and asks for the default ones. */
  images?(settings?: Settings): string[];
  /** The objects that pod traffic needs. This asks no machine, so that it can refuse bad input before any change. */
  objects(cluster: Cluster): KubeObject[] | Promise<KubeObject[]>;
  /** Takes the place of `objects` when they are applied, for a network that depends on the running cluster. */
  rollout?(cluster: Cluster): Rollout | Promise<Rollout>;
  /** The objects come from the user, so kubewright could not make them again. */
  suppliedByUser?: true;
  /** The API server then warns whoever applies a NetworkPolicy. */
  ignoresPolicies?: true | ((settings: Settings) => boolean);
  /** Its pods in kube-system. A node passes verification only once they are ready. */
  daemons?(settings: Settings): Daemons;
  /** Changes what must change for a node that has come since the objects were applied. */
  fitTo?(node: ClusterNode): Promise<void>;
  /** Whether its pods have another address for the API than they should. It is then applied again. */
  hasStaleEndpoint?(cluster: Cluster): Promise<boolean>;
  /** Workers that join another deployment's cluster become Ready only if they are given its kubeconfig. */
  needsKubeconfig?: true;
}

export interface Daemons {
  /** The label that tells the pods apart. */
  label: string;
  /** Its values on the pods that every node runs. */
  values: string[];
  /** Its values on the pods that only some nodes run. */
  others?: string[];
}

export interface Rollout {
  objects: KubeObject[];
  /** What the user must agree to before an update applies the objects. */
  losses?: string[];
  /** Runs after the objects are applied. */
  finish?: () => Promise<unknown>;
}

export function ignoresPolicies({ ignoresPolicies: ignores }: Network, settings: Settings): boolean {
  return typeof ignores === "function" ? ignores(settings) : Boolean(ignores);
}

/** The `faults` of a network that does not replace kube-proxy. */
export function needsKubeProxy({ network, kube_proxy }: Settings): Record<string, string | false> {
  return { kube_proxy: !kube_proxy && `is needed by the ${network} network` };
}

/** The `faults` of a network that has no IPv6 either. */
export function needsIpv4AndKubeProxy(settings: Settings): Record<string, string | false> {
  const { network, pod_cidr } = settings;
  return { pod_cidr: pod_cidr.includes(":") && `must be IPv4 for the ${network} network`, ...needsKubeProxy(settings) };
}
