import { realpath } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { Findings } from "./findings.js";
import { planScalingGroups } from "./groups.js";
import { displayName, loadBlueprint } from "./imports.js";
import { planNodes } from "./nodes.js";
import { findTask, type Site } from "./operations.js";
import type { Definitions, Plan, PlanWorkflow } from "./plan.js";
import { checkReferences } from "./references.js";
import { findBlueprint } from "./sources.js";
import { Types } from "./types.js";
import { findUnsupported } from "./unsupported.js";
import { mapValues } from "./values.js";
import { checkSize } from "./yaml.js";

export { findBlueprint };

export interface ParseOptions {
  /** The folder of an upload. Imports and scripts must lie inside it, unless they are the package's own. */
  root?: string | undefined;
}

/** Reads a blueprint and its imports. The error for an invalid one lists every problem with its file and line. */
export async function parseBlueprint(name: string, options: ParseOptions = {}): Promise<Plan> {
  const found = findBlueprint(name);
  const folder = await realpath(dirname(found));
  const root = options.root === undefined ? undefined : await realpath(resolve(options.root));
  const file = join(folder, basename(found));
  const findings = new Findings(displayName(file, root));
  const blueprint = loadBlueprint(file, root, findings);
  const site = { blueprint, findings, folder, root };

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
  checkSize(plan, displayName(file, root));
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
