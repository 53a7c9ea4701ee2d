import { load } from "js-yaml";
import { readFileSync } from "node:fs";
import { clusterSchema } from "../../plugin/settings/cluster.js";
import { parseSettings } from "../../plugin/settings/parse.js";

type Plugin = { node_types: Record<string, { properties: Record<string, { default: unknown }> }> };
const { properties } = (load(readFileSync("plugin.yaml", "utf8")) as Plugin).node_types[
  "cloudify.nodes.kubeadm.Cluster"
];
const defaults = Object.fromEntries(Object.entries(properties).map(([name, property]) => [name, property.default]));

/** A Cluster's settings: the defaults of plugin.yaml, with these on top. */
export function settingsWith(overrides = {}) {
  return parseSettings(clusterSchema, { ...defaults, ...overrides });
}
