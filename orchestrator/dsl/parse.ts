import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { KubewrightError } from "../../plugin/errors.js";
import { packageRoot } from "../../plugin/home.js";
import { isForeignData } from "../../plugin/yaml-scalars.js";
import { asTyped, isUntypedOrText, takesText } from "./as-typed.js";
import { argumentsOf, forEachCall } from "./calls.js";
import { Findings } from "./findings.js";
import { planScalingGroups } from "./groups.js";
import { displayName, loadBlueprint } from "./imports.js";
import { LIMITS } from "./limits.js";
import { planNodes } from "./nodes.js";
import { findTask, type Site } from "./operations.js";
import type { Definitions, Plan, PlanWorkflow } from "./plan.js";
import { isPluginType } from "./plugin.js";
import { checkReferences } from "./references.js";
import { findBlueprint } from "./sources.js";
import { Types } from "./types.js";
import { findUnsupported } from "./unsupported.js";
import { mapValues, own } from "./values.js";
import { checkSize } from "./yaml.js";

const SMALLER = "Use scaling groups for nodes that are alike, or split the blueprint into several deployments.";

export interface ParseOptions {
  /** The folder of an upload. Imports and scripts must lie inside it, unless they are the package's own. */
  root?: string | undefined;
  /** Read in place of the main file. */
  text?: string;
}

/** Reads a blueprint and its imports. The error for an invalid one lists every problem with its file and line. */
export function parseBlueprint(name: string, options: ParseOptions = {}): Promise<Plan> {
  return new Promise((done) => done(parseBlueprintSync(name, options)));
}

export function parseBlueprintSync(name: string, options: ParseOptions = {}): Plan {
  return planOf(load(findBlueprint(name), options));
}

/** A plan with one node of each of the plugin's types, named after it. */
export function parsePlugin(): Plan {
  const text = "imports: [cloudify/types/types.yaml, plugin.yaml]";
  const site = load(join(packageRoot(), "blueprints", "plugin-types.yaml"), { text });
  const types = new Types(site.blueprint, site.findings);
  const names = Object.keys(site.blueprint.node_types).filter(isPluginType);
  const templates = names.map((type) => {
    const required = Object.entries(types.find("node_types", type)!.properties).filter(
      ([, each]) => !("default" in each),
    );
    return [type, { type, properties: Object.fromEntries(required.map(([name]) => [name, ""])) }] as const;
  });
  return planOf({ ...site, blueprint: { ...site.blueprint, node_templates: Object.fromEntries(templates) } });
}

/** Marks the inputs whose values reach the plugin's settings. */
export function markTextInputs({ nodes, inputs, node_type_properties }: Plan): void {
  for (const { type, type_hierarchy, properties } of nodes) {
    for (const [name, value] of Object.entries(properties)) {
      if (!takesText(type_hierarchy, own(node_type_properties[type], name)) || isForeignData(properties, name))
        continue;
      forEachCall(value, (call) => {
        const input = call.name === "get_input" ? own(inputs, String(argumentsOf(call)[0])) : undefined;
        if (input && isUntypedOrText(input)) input.as_typed = true;
      });
    }
  }
}

function load(found: string, options: ParseOptions): Site & { name: string } {
  const folder = realpathSync(dirname(found));
  const root = options.root === undefined ? undefined : realpathSync(resolve(options.root));
  const file = join(folder, basename(found));
  const name = displayName(file, root);
  const findings = new Findings(name);
  return { blueprint: loadBlueprint(file, root, findings, options.text), findings, folder, root, name };
}

function planOf(site: Site & { name: string }): Plan {
  const { blueprint, findings, name } = site;
  const count = Object.keys(blueprint.node_templates).length;
  if (count > LIMITS.nodes) {
    const message = `${name} has ${count} node templates; the limit is ${LIMITS.nodes}.`;
    throw new KubewrightError({ code: "limit-exceeded", message, advice: SMALLER });
  }
  const types = new Types(blueprint, findings);
  const nodes = planNodes(types, site);
  const version = blueprint.tosca_definitions_version ?? "";
  const plan: Plan = {
    version: { raw: version, definitions_name: "cloudify_dsl", definitions_version: [1, Number(version.at(-1))] },
    description: blueprint.description ?? null,
    metadata: blueprint.metadata ?? null,
    inputs: types.define(blueprint.inputs),
    data_types: types.typing.dataTypes,
    nodes,
    groups: mapValues(blueprint.groups, ({ members }) => ({ members })),
    scaling_groups: planScalingGroups(nodes, site),
    outputs: blueprint.outputs,
    capabilities: blueprint.capabilities,
    workflows: planWorkflows(types, site),
    labels: blueprint.labels,
    blueprint_labels: blueprint.blueprint_labels,
    deployment_settings: blueprint.deployment_settings,
    node_type_properties: Object.fromEntries(
      nodes.map(({ type }) => [type, types.find("node_types", type)!.properties]),
    ),
    operation_inputs: operationInputs(types, new Set(nodes.map(({ type }) => type))),
    unsupported: [],
    warnings: [],
  };
  // Each node has its own copy of its type's operations, some 700 values.
  checkSize(plan, name, { advice: SMALLER, mostValues: 2 * LIMITS.values });
  plan.inputs = mapValues(plan.inputs, (definition) => ({ ...definition }));
  markTextInputs(plan);
  for (const [key, input] of Object.entries(plan.inputs)) {
    if (input.as_typed && "default" in input) input.default = asTyped(blueprint.inputs[key]!, "default");
  }
  checkReferences(plan, site);
  findings.stopOnErrors();
  plan.unsupported = findUnsupported(plan, site);
  plan.warnings = [...findings.warnings];
  // Aliases and inheritance share objects; a caller that edits one value must not change another.
  return JSON.parse(JSON.stringify(plan)) as Plan;
}

function planWorkflows(types: Types, site: Site): Plan["workflows"] {
  return mapValues(site.blueprint.workflows, (written): PlanWorkflow => {
    const { mapping, parameters = {}, ...rest } = typeof written === "string" ? { mapping: written } : written;
    const found = findTask(mapping, [written, "mapping"], site) ?? { plugin: "", task: "" };
    const mapped =
      "script" in found
        ? { plugin: "script", operation: "script_runner.tasks.execute_workflow" }
        : { plugin: found.plugin, operation: found.task };
    return { is_cascading: false, ...rest, ...mapped, parameters: types.define(parameters) };
  });
}

function operationInputs(types: Types, inUse: Set<string>): Record<string, Definitions> {
  const declared: Record<string, Definitions> = {};
  for (const type of inUse) {
    for (const [title, operations] of Object.entries(types.find("node_types", type)!.interfaces)) {
      for (const [name, fields] of Object.entries(operations)) {
        if (typeof fields === "string" || !fields?.inputs) continue;
        const inputs = mapValues(fields.inputs, (definition) => definition ?? {}) as Definitions;
        declared[`${title}.${name}`] = { ...declared[`${title}.${name}`], ...inputs };
      }
    }
  }
  return declared;
}
