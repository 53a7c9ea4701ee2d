/** The text of docs/reference.md. */
import yaml from "js-yaml";
import { inputsOf, sectionsOf, SHIPPED } from "../plugin/blueprint/layout.js";
import { describe, type JsonSchema, schemaOf } from "../plugin/blueprint/schema.js";
import type { Shape } from "../plugin/settings/define.js";

type Definitions = Record<string, { description?: string; default?: unknown }>;

interface Plugin {
  node_types: Record<
    string,
    { properties?: Definitions; interfaces: Record<string, Record<string, { inputs: Definitions }>> }
  >;
  workflows: Record<string, unknown>;
}

const code = (value: unknown): string => `\`${typeof value === "string" && value ? value : JSON.stringify(value)}\``;
const row = (name: string, value: unknown, meaning = "", required = true): string =>
  `| \`${name}\` | ${value !== undefined ? code(value) : required ? "required" : ""} | ${meaning} |\n`;
const table = (rows: string[]): string =>
  rows.length > 0 ? `| Name | Default | Meaning |\n|---|---|---|\n${rows.join("")}\n` : "";

const inner = (value: unknown): JsonSchema[] =>
  [value].flat().filter((each): each is JsonSchema => typeof each === "object");

function choicesOf(schema: JsonSchema): string {
  const choices = schema.enum ?? inner(schema.items)[0]?.enum;
  return choices ? ` The choices are ${choices.map(code).join(", ")}.` : "";
}

/** A row for each key of a value. Keys that have a row elsewhere, such as a machine's settings of `ssh`, are left out. */
function keyRows(path: string, schema: JsonSchema, skipped: string[]): string[] {
  const keys = Object.entries((schema.properties ?? {}) as Record<string, JsonSchema>);
  const shown = keys.filter(([key, { description }]) => description && !skipped.includes(key));
  return [
    ...shown.flatMap(([key, each]) => [
      row(`${path}.${key}`, each.default, each.description + choicesOf(each), schema.required?.includes(key) ?? false),
      ...keyRows(`${path}.${key}`, each, [...skipped, ...(key === "bastion" ? keys.map(([name]) => name) : [])]),
    ]),
    ...inner(schema.anyOf).flatMap((form) => keyRows(path, form, skipped)),
    ...inner(schema.items).flatMap((item) => keyRows(`${path}[]`, item, skipped)),
    ...inner(schema.additionalProperties).flatMap((value) => keyRows(`${path}.NAME`, value, skipped)),
  ];
}

const common = inputsOf(SHIPPED["cluster.yaml"]);
const sshKeys = Object.keys(schemaOf(common.ssh!).properties!);

function inputRows(shape: Shape): string[] {
  return Object.entries(shape).flatMap(([name, setting]) => {
    const schema = schemaOf(setting);
    const keys = keyRows(name, schema, /_(hosts|pools)$/.test(name) ? sshKeys : []);
    return [row(name, schema.default ?? setting.definition.derived, describe(setting) + choicesOf(schema)), ...keys];
  });
}

function otherBlueprints(): string[] {
  return Object.entries(SHIPPED).flatMap(([file, layout]) => {
    const inputs = Object.entries(inputsOf(layout));
    const own = inputs.filter(([name]) => !(name in common));
    const shared = inputs.filter(([name]) => name in common).map(([name]) => code(name));
    const also = shared.length === Object.keys(common).length ? "all of the inputs above" : shared.join(", ");
    if (own.length === 0) return [];
    return `### ${file}\n\n${layout.description} It takes these inputs, and ${also}.\n\n${table(inputRows(Object.fromEntries(own)))}`;
  });
}

export function reference(pluginText: string): string {
  const plugin = yaml.load(pluginText) as Plugin;
  const types = Object.entries(plugin.node_types);
  // Cloudify's DSL gives a type or workflow no description, so the comment above it serves as one.
  const section = (name: string, definitions: Definitions = {}, note = ""): string => {
    const comment = new RegExp(`^  # (.*)\n  ${name}:$`, "m").exec(pluginText)?.[1] ?? "";
    const shown = Object.entries(definitions).filter(([key]) => key !== "script");
    return `### ${name}\n\n${comment}${note}\n\n${table(shown.map(([key, each]) => row(key, each.default, each.description)))}`;
  };
  const parts = [
    "# Reference\n\n`npm run generate` writes this page from the definitions in `plugin/settings/` and from `plugin.yaml`.\n\n",
    "## Inputs of blueprints/cluster.yaml\n\n",
    ...Object.entries(sectionsOf(SHIPPED["cluster.yaml"])).map(
      ([title, shape]) => `### ${title}\n\n${table(inputRows(shape))}`,
    ),
    "## Inputs of the other blueprints\n\n",
    ...otherBlueprints(),
    "## Workflows\n\nGive these values with `-p NAME=VALUE`.\n\n",
    ...Object.keys(plugin.workflows).map((name) =>
      section(name, types.map(([, type]) => type.interfaces.kubeadm?.[name]).find(Boolean)?.inputs),
    ),
    "## Node types\n\n",
    ...types.map(([name, { properties = {} }]) => {
      if (!name.endsWith(".Cluster")) return section(name, properties);
      const own = Object.entries(properties).filter(([property]) => !(property in common));
      return section(name, Object.fromEntries(own), " It also has the cluster-wide inputs above as properties.");
    }),
  ];
  return `${parts.join("").trimEnd()}\n`;
}
