/** Writes a layout as a plain blueprint, which real Cloudify takes too. Its DSL has no loops. */
import yaml from "js-yaml";
import { clusterProperties, inputsOf, type Layout, makesCluster, type PoolLayout, takenBy, wired } from "./layout.js";
import { declarations } from "./schema.js";

type Entry = [id: string, value: object];

function node(id: string, type: string, properties: object | undefined, after: string[], host?: string): Entry {
  const relationships = [
    ...(host ? [{ type: "cloudify.relationships.contained_in", target: host }] : []),
    ...["cluster", ...after].map((target) => ({ type: "cloudify.relationships.depends_on", target })),
  ];
  return [id, { type: `cloudify.nodes.kubeadm.${type}`, properties, relationships }];
}

function poolNodes({ name, type, hostId, nodeId, machines, properties }: PoolLayout, after: string[]): Entry[] {
  return [node(hostId, "Host", { pool: name, machines }, []), node(nodeId, type, properties, after, hostId)];
}

export function nodesOf(layout: Layout): Entry[] {
  const masters = layout.pools.filter(({ type }) => type === "Master");
  const workers = layout.pools.filter(({ type }) => type === "Worker");
  const ids = (pools: PoolLayout[]): string[] => pools.map(({ nodeId }) => nodeId);
  const properties = { ...wired(takenBy(layout, clusterProperties)), rendered_for: layout.renderedFor };
  const type = "cloudify.nodes.kubeadm.Cluster";
  if (!makesCluster(layout))
    return [
      ["cluster", { type, properties: { existing: true, ...properties } }],
      ...workers.flatMap((pool) => poolNodes(pool, [])),
    ];
  return [
    ["cluster", { type, properties }],
    ...masters.flatMap((pool) => poolNodes(pool, [])),
    node("network", "Network", undefined, ids(masters)),
    ...workers.flatMap((pool) => poolNodes(pool, [...ids(masters), "network"])),
    node("ready", "Ready", undefined, ["network", ...ids(workers)]),
    ...workers.flatMap(({ name, ingress }) =>
      ingress ? [node(ingress.id, "Ingress", { pool: name, enabled: ingress.enabled }, ["ready"])] : [],
    ),
    ...layout.addons.map(({ id, properties, after = ["ready"] }) => node(id, "Addon", properties, after)),
  ];
}

function policyOf({ name, type, count }: PoolLayout): Entry {
  const properties = { default_instances: count, min_instances: type === "Master" ? 1 : 0 };
  return [name, { type: "cloudify.policies.scaling", properties, targets: [name] }];
}

const attribute = (name: string, description: string): object => ({
  description,
  value: { get_attribute: ["cluster", name] },
});

const OUTPUTS = {
  endpoint: attribute("endpoint", "The URL of the API."),
  kubernetes_version: attribute("running_version", "The release that the cluster runs."),
};
const CLUSTER_OUTPUTS = {
  ingress: attribute("ingress", "The ports and addresses of each pool's ingress controller."),
  next_steps: attribute("next_steps", "What to do next."),
};

/** Collections from that depth on are written on one line. */
export const toText = (value: object, flowLevel: number): string =>
  yaml.dump(value, { flowLevel, lineWidth: -1, noRefs: true, skipInvalid: true, quotingType: '"' });

export function renderBlueprint(layout: Layout): string {
  const { description, pools } = layout;
  const isWhole = makesCluster(layout);
  const groups = pools.map(({ name, hostId, nodeId }): Entry => [name, { members: [hostId, nodeId] }]);
  return [
    toText({ tosca_definitions_version: "cloudify_dsl_1_5" }, 1),
    toText({ description }, 1),
    toText({ imports: ["cloudify/types/types.yaml", "plugin.yaml"] }, 2),
    toText({ inputs: declarations(inputsOf(layout)) }, 3),
    toText({ node_templates: Object.fromEntries(nodesOf(layout)) }, 4),
    toText({ groups: Object.fromEntries(groups) }, 2),
    toText({ policies: Object.fromEntries(pools.map(policyOf)) }, 3),
    toText({ outputs: { ...OUTPUTS, ...(isWhole && CLUSTER_OUTPUTS) } }, 3),
    ...(isWhole ? [toText({ capabilities: { cluster: attribute("published", "What the masters publish.") } }, 3)] : []),
  ].join("\n");
}
