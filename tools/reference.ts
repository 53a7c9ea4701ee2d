/**
 * Writes what derives from plugin.yaml: the blueprints' copied inputs, inputs.schema.json and docs/reference.md.
 * With --check, it fails if any of them is out of date.
 */
import yaml from "js-yaml";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { parseBlueprint } from "../orchestrator/dsl/parse.js";
import { inputsSchema } from "../orchestrator/inputs/schema.js";

type Definitions = Record<string, { description?: string; type?: string; default?: unknown }>;

interface Document {
  inputs: Definitions;
  node_types: Record<
    string,
    { properties?: Definitions; interfaces: Record<string, Record<string, { inputs: Definitions }>> }
  >;
  node_templates: Record<string, { type: string; properties?: Record<string, { get_input?: string }> }>;
  workflows: Record<string, unknown>;
}

const MARK = "  # From here to the end of the inputs, tools/reference.ts copies from plugin.yaml.\n";
const pluginText = readFileSync("plugin.yaml", "utf8");
const plugin = yaml.load(pluginText) as Document;
const stale: string[] = [];

function write(file: string, text: string): void {
  if (existsSync(file) && readFileSync(file, "utf8") === text) return;
  if (process.argv.includes("--check")) stale.push(file);
  else writeFileSync(file, text);
}

/** An input that feeds a property, and that the blueprint does not describe itself, takes the property's definition. */
function copyInputs(file: string): void {
  const text = readFileSync(file, "utf8");
  const head = text.slice(0, text.indexOf(MARK) + MARK.length);
  const tail = text.slice(text.indexOf("\nnode_templates:"));
  const { inputs, node_templates: templates } = yaml.load(head + tail) as Document;
  const copied = Object.values(templates).flatMap(({ type, properties = {} }) =>
    Object.entries(properties).flatMap(([property, { get_input: input }]) =>
      input && !(input in inputs) ? [[input, plugin.node_types[type]?.properties?.[property]] as const] : [],
    ),
  );
  const block = yaml.dump(Object.fromEntries(copied), { lineWidth: -1, noRefs: true }).replace(/^(?=.)/gm, "  ");
  write(file, head + block + tail);
}

function table(definitions: Definitions): string {
  const rows = Object.entries(definitions)
    .filter(([name]) => name !== "script")
    .map(([name, { description = "", default: value }]) => {
      const shown = value === undefined ? "required" : `\`${JSON.stringify(value)}\``;
      return `| \`${name}\` | ${shown} | ${description} |\n`;
    });
  return rows.length > 0 ? `| Name | Default | Meaning |\n|---|---|---|\n${rows.join("")}\n` : "";
}

/** The comment above a type or workflow, since Cloudify's DSL gives them no description. */
function commentOn(name: string): string {
  return new RegExp(`^  # (.*)\n  ${name}:$`, "m").exec(pluginText)?.[1] ?? "";
}

function reference(inputs: Definitions): string {
  const types = Object.entries(plugin.node_types);
  const workflows = Object.keys(plugin.workflows).map((name) => {
    const operation = types.map(([, type]) => type.interfaces.kubeadm?.[name]).find(Boolean);
    return `### ${name}\n\n${commentOn(name)}\n\n${table(operation?.inputs ?? {})}`;
  });
  const nodeTypes = types.map(([name, { properties = {} }]) => {
    const isCluster = name.endsWith(".Cluster");
    const own = Object.entries(properties).filter(([property]) => !isCluster || !(property in inputs));
    const shared = isCluster ? " It also has the cluster-wide inputs above as properties." : "";
    return `### ${name}\n\n${commentOn(name)}${shared}\n\n${table(Object.fromEntries(own))}`;
  });
  return [
    "# Reference\n\nGenerated from `plugin.yaml` by `npx tsx tools/reference.ts`.\n\n",
    `## Inputs of blueprints/cluster.yaml\n\n${table(inputs)}`,
    "## Workflows\n\nGive these values with `-p NAME=VALUE`.\n\n",
    ...workflows,
    "## Node types\n\n",
    ...nodeTypes,
  ].join("");
}

for (const name of ["cluster", "workers", "gpu-pool", "addons"]) copyInputs(`blueprints/${name}.yaml`);
const { inputs } = await parseBlueprint("blueprints/cluster.yaml");
write("inputs.schema.json", `${JSON.stringify(inputsSchema(inputs), null, 2)}\n`);
write("docs/reference.md", `${reference(inputs).trimEnd()}\n`);
if (stale.length > 0) {
  console.error(`Out of date: ${stale.join(", ")}. Run: npx tsx tools/reference.ts`);
  process.exitCode = 1;
}
