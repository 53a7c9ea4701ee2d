/** Names what a valid blueprint needs and the embedded engine does not have. */
import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { asCall, forEachCall } from "./calls.js";
import { operationsOf, type PlacedOperation, valuesOf } from "./holders.js";
import { LIMITS } from "./limits.js";
import { COMPUTE } from "./nodes.js";
import { SCRIPT_TASK, type Site } from "./operations.js";
import type { Plan, PlanNode, Values } from "./plan.js";
import { isFile, isInside } from "./sources.js";
import { isMapping } from "./values.js";

const COMPONENTS = ["cloudify.nodes.Component", "cloudify.nodes.SharedResource", "cloudify.nodes.Blueprint"];
const BUILT_IN_WORKFLOW = /^cloudify\.plugins\.workflows\./;
const CTX_COMMAND =
  /(?:^|[;&|(`]|\b(?:then|do|else|if)\s)\s*ctx\s+(?:-j\s+|--json-output\s+)?(?:logger|node|instance|source|target|deployment|blueprint|operation|download[-_]resource|returns|abort[-_]operation|retry[-_]operation|execution[-_]id|workflow[-_]id)/;

export function findUnsupported(plan: Plan, site: Site): string[] {
  const found = new Set(agentsWanted(plan));
  for (const node of plan.nodes) {
    const component = COMPONENTS.find((type) => node.type_hierarchy.includes(type));
    if (component) found.add(`Components are not supported: node ${node.id} is a ${component}.`);
  }
  for (const placed of operationsOf(plan)) {
    const fault = placed.name.includes(".") ? operationFault(placed, plan, site) : undefined;
    if (fault) found.add(fault);
  }
  for (const { value } of valuesOf(plan)) {
    forEachCall(value, ({ name }) => {
      if (name === "get_group_capability" || name === "get_consumers")
        found.add(`The function ${name} is not supported.`);
    });
  }
  const { groups, deployment_settings: settings, resource_tags: tags, upload_resources: uploads } = site.blueprint;
  for (const [name, group] of Object.entries(groups)) {
    if (Object.keys(group.policies ?? {}).length > 0) {
      found.add(`Metric policies and triggers are not supported: the group ${name} has policies.`);
    }
  }
  for (const key of ["default_schedules", "default_groups"]) {
    if (settings[key]) found.add(`deployment_settings.${key} is not supported.`);
  }
  if (Object.keys(tags).length > 0) found.add("resource_tags is not supported.");
  if (Object.keys(uploads).length > 0) found.add("upload_resources is not supported.");

  // A workflow matters only to whoever starts it, so it does not stand in the way of an install.
  for (const [name, { plugin, operation }] of Object.entries(plan.workflows)) {
    // The engine has an update of its own. The plugin's is for a Cloudify Manager.
    if (BUILT_IN_WORKFLOW.test(operation) || (name === "update" && plugin === "kubewright")) continue;
    const where = [site.blueprint.workflows[name]] as const;
    site.findings.warn(where, `The workflow ${name} cannot be started: it is Python code of the plugin ${plugin}.`);
  }
  return [...found];
}

/** Before a plan is prepared, an input counts with its default. */
export function agentsWanted(plan: Plan): string[] {
  return plan.nodes
    .filter((node) => wantsAgent(node, plan))
    .map(({ id }) => `Agents are not supported: node ${id} installs one. Set agent_config: {install_method: none}.`);
}

function wantsAgent({ type_hierarchy: hierarchy, properties }: PlanNode, plan: Plan): boolean {
  if (!hierarchy.includes(COMPUTE) || properties.install_agent === false) return false;
  const byDefault = (value: unknown): unknown => {
    const call = asCall(value);
    return call?.name === "get_input" && typeof call.args === "string" ? plan.inputs[call.args]?.default : value;
  };
  const config = byDefault(properties.agent_config);
  return properties.agent_config !== undefined && !(isMapping(config) && byDefault(config.install_method) === "none");
}

function operationFault({ name, node, operation }: PlacedOperation, plan: Plan, site: Site): string | undefined {
  const { plugin, inputs } = operation;
  if (plugin === "kubewright" || name.startsWith("cloudify.interfaces.cloudify_agent.")) return undefined;
  if (plugin !== "script" || operation.operation !== SCRIPT_TASK) {
    return `Python plugins are not supported: node ${node} uses the plugin ${plugin}.`;
  }
  const where = `${name} of node ${node}`;
  if (operation.executor === "host_agent" && plan.nodes.find(({ id }) => id === node)?.host_id !== undefined) {
    return `Agents are not supported: ${where} is to run on its host. Set executor: central_deployment_agent to run it here.`;
  }
  return scriptFault(inputs, where, site);
}

function scriptFault(inputs: Values, where: string, { folder, root }: Site): string | undefined {
  const { script_path: script, script_source: inline } = inputs;
  if (inline !== undefined) return `Inline scripts are not supported: move the text of ${where} into a file.`;
  if (typeof script !== "string") return undefined;
  if (/^[a-z]+:\/\//.test(script)) return `Scripts at a URL are not supported: ${where} runs ${script}.`;
  if (/\.(?:py|ps1|bat)$/.test(script)) return `Python and Windows scripts are not supported: ${where} runs ${script}.`;
  const path = resolve(folder, script);
  const readable = (root === undefined || isInside(root, path)) && isFile(path);
  if (/\.[cm]?[jt]s$/.test(script) || !readable || statSync(path).size > LIMITS.fileBytes) return undefined;
  const lines = readFileSync(path, "utf8").split("\n");
  const line = lines.findIndex((text) => text.includes("ctx") && !/^\s*#/.test(text) && CTX_COMMAND.test(text));
  return line === -1 ? undefined : `The ctx shell helper is not supported: ${script}:${line + 1} calls it.`;
}
