/** What a blueprint is made of: its pools, its add-ons and its inputs. */
import { ADDONS, NODE_ADDONS } from "../addons/addons.js";
import { NETWORKS } from "../networks/networks.js";
import { addonProperties } from "../settings/addon.js";
import { SECTIONS } from "../settings/cluster.js";
import { setting, type Shape, variantOf } from "../settings/define.js";
import { downloadInputs } from "../settings/downloads.js";
import { addons, rendered_for, worker_pools } from "../settings/lists.js";
import { countOf, hostProperties, masterProperties, workerProperties } from "../settings/node.js";
import { flag } from "../settings/values.js";
import { ENDPOINTS } from "../endpoints/endpoints.js";

type Values = Record<string, unknown>;

export interface PoolLayout {
  name: string;
  type: "Master" | "Worker";
  hostId: string;
  nodeId: string;
  inputs: Shape;
  /** These are values, or calls of `get_input`. */
  machines: unknown;
  count: unknown;
  properties: Values;
  ingress?: { id: string; enabled: unknown };
}

export interface AddonLayout {
  id: string;
  inputs: Shape;
  properties: Values;
  /** The nodes that it is applied after. The default is to wait for the nodes of all pools. */
  after?: string[];
}

export interface Layout {
  description: string;
  /** A layout without a pool of masters adds workers to a cluster that was made elsewhere. */
  pools: PoolLayout[];
  addons: AddonLayout[];
  /** The outline of the pools and add-ons that came from the inputs. */
  renderedFor?: string;
}

export const getInput = (name: string): Values => ({ get_input: name });

/** Properties that take their values from the inputs of the same names, after a prefix. */
export const wired = (shape: Shape, prefix = ""): Values =>
  Object.fromEntries(Object.keys(shape).map((name) => [name, getInput(prefix + name)]));

/** A pool whose settings are the inputs PREFIX_hosts, PREFIX_count, PREFIX_labels and so on. */
function pool(name: string, type: PoolLayout["type"], prefix: string, nodeId: string, own: Shape = {}): PoolLayout {
  const properties = type === "Master" ? masterProperties : workerProperties;
  const shape = { hosts: hostProperties.machines, count: countOf(type === "Master" ? 1 : 0), ...properties, ...own };
  return {
    name,
    type,
    hostId: `${prefix}_host`,
    nodeId,
    inputs: Object.fromEntries(Object.entries(shape).map(([key, each]) => [`${prefix}_${key}`, each])),
    machines: getInput(`${prefix}_hosts`),
    count: getInput(`${prefix}_count`),
    properties: wired(properties, `${prefix}_`),
  };
}

function withIngress(layout: PoolLayout, id: string, description: string): PoolLayout {
  const inputs = { ...layout.inputs, [id]: setting(flag, { default: false, description }) };
  return { ...layout, inputs, ingress: { id, enabled: getInput(id) } };
}

function manifests(id: string, input: string, description: string, after?: string[]): AddonLayout {
  const { manifests, prune_unasked } = addonProperties;
  const inputs = { [input]: variantOf(manifests, { description, type: undefined }), prune_unasked };
  return { id, inputs, after, properties: { manifests: getInput(input), ...wired({ prune_unasked }) } };
}

const required = { hosts: variantOf(hostProperties.machines, { default: undefined }) };
const masters = pool("masters", "Master", "master", "master", required);
const workers = withIngress(
  pool("workers", "Worker", "worker", "worker"),
  "ingress",
  "Whether the workers run Traefik on ports 80 and 443.",
);
const gpuTaints = variantOf(workerProperties.taints, {
  default: ["nvidia.com/gpu=present:NoSchedule"],
  description: "Taints for the pool's nodes. The default keeps away pods that do not tolerate it.",
});
const gpu = withIngress(
  pool("gpu", "Worker", "gpu", "gpu_worker", { taints: gpuTaints }),
  "gpu_ingress",
  "Whether the pool gpu runs a Traefik of its own, with the class traefik-gpu.",
);

const builtins = NODE_ADDONS.map(({ name, switch: given }): AddonLayout => {
  const { input, description, node = `builtin_${input}` } = given;
  const inputs = { [input]: setting(flag, { default: false, description }) };
  return { id: node, inputs, properties: { builtin: name, enabled: getInput(input) } };
});
const own = [
  manifests("addons", "addon_manifests", "What the cluster needs first, such as operators and their definitions."),
  manifests("apps", "app_manifests", "What builds on addon_manifests, and is applied after them.", ["addons"]),
];

/** The blueprints in the package, by their file names. */
export const SHIPPED = {
  "cluster.yaml": {
    description: "A Kubernetes cluster, built with kubeadm on machines that you reach by SSH.",
    pools: [masters, workers],
    addons: builtins,
  },
  "addons.yaml": {
    description: "A cluster with add-ons of your own, which follow their manifests.",
    pools: [masters, workers],
    addons: [...builtins, ...own],
  },
  "gpu-pool.yaml": {
    description:
      "A cluster with add-ons of your own and two pools of workers, one of them for machines with NVIDIA GPUs.",
    pools: [masters, workers, gpu],
    addons: [...builtins, ...own],
  },
  "workers.yaml": {
    description:
      "A pool of workers for a cluster that was made elsewhere. The version, network and ranges must be that cluster's.",
    pools: [pool("workers", "Worker", "worker", "worker", required)],
    addons: [],
  },
} satisfies Record<string, Layout>;

export const makesCluster = ({ pools }: Layout): boolean => pools.some(({ type }) => type === "Master");

const merged = (shapes: Shape[]): Shape => Object.fromEntries(shapes.flatMap((shape) => Object.entries(shape)));

const { network } = SECTIONS.Network;
const clusterSections: Record<string, Shape> = {
  Pools: { worker_pools, rendered_for },
  ...SECTIONS,
  Software: { ...SECTIONS.Software, ...downloadInputs },
  Network: {
    ...SECTIONS.Network,
    network: setting(network.meta({ enum: NETWORKS.map(({ name }) => name) }), network.definition),
    ...merged(NETWORKS.map(({ inputs = {} }) => inputs)),
  },
  "Control plane": merged([SECTIONS["Control plane"], ...ENDPOINTS.map(({ inputs = {} }) => inputs)]),
  "Add-ons": { addons, ...merged(ADDONS.map(({ inputs = {} }) => inputs)) },
};

export const clusterProperties = merged(Object.values(clusterSections));

/** Those of the Cluster's properties that are inputs of that blueprint. */
export function takenBy(layout: Layout, shape: Shape): Shape {
  const taken: unknown[] = ["all", makesCluster(layout) ? undefined : "workers"];
  return Object.fromEntries(
    Object.entries(shape).filter(([, { definition }]) => taken.includes(definition.blueprints)),
  );
}

/** A blueprint's inputs, by their headings. */
export function sectionsOf(layout: Layout): Record<string, Shape> {
  const parts: Record<string, { inputs: Shape }[]> = { Pools: layout.pools, "Add-ons": layout.addons };
  const sections = Object.entries(clusterSections).map(([title, shape]): [string, Shape] => [
    title,
    merged([...(parts[title] ?? []).map(({ inputs }) => inputs), takenBy(layout, shape)]),
  ]);
  return Object.fromEntries(sections);
}

export const inputsOf = (layout: Layout): Shape => merged(Object.values(sectionsOf(layout)));
