/** Combines a template's operations with its type's, and maps each to a plugin's task or a script. */
import { resolve } from "node:path";
import { hasCalls } from "./calls.js";
import type { Blueprint, Interfaces, OperationFields } from "./document.js";
import type { At, Findings } from "./findings.js";
import type { Definition, PlanOperation, PlanOperations, Values } from "./plan.js";
import { isFile, isInside } from "./sources.js";
import { own } from "./values.js";

export const SCRIPT_TASK = "script_runner.tasks.run";

export interface Site {
  blueprint: Blueprint;
  findings: Findings;
  /** Scripts are found from the main blueprint's folder. */
  folder: string;
  root: string | undefined;
}

type Task = { plugin: string; task: string } | { script: Values };

export function findTask(implementation: string, at: At, site: Site): Task | undefined {
  const path = resolve(site.folder, implementation);
  const isScript = (site.root === undefined || isInside(site.root, path)) && isFile(path);
  if (isScript || /^[a-z]+:\/\/\S+$/.test(implementation)) return { script: { script_path: implementation } };
  if (implementation.includes("\n")) return { script: { script_source: implementation } };
  // There is one copy of each plugin, whichever namespace imported it.
  const mapping = implementation.replace(/^(?:[\w.]+--)+/, "");
  const [plugin, rival] = Object.keys(site.blueprint.plugins).filter((name) => mapping.startsWith(`${name}.`));
  if (plugin !== undefined && rival === undefined) return { plugin, task: mapping.slice(plugin.length + 1) };
  site.findings.error(
    at,
    rival
      ? `${implementation} could belong to the plugin ${plugin} or ${rival}. Rename one.`
      : `${implementation} is neither a file in the blueprint's folder nor a task of a declared plugin.`,
  );
  return undefined;
}

function fieldsOf(operation: string | OperationFields | undefined): OperationFields | undefined {
  return typeof operation === "string" ? { implementation: operation } : operation;
}

/** A template that keeps the type's implementation adds to its fields; one that names another starts afresh. */
function combine(declared: OperationFields, given: OperationFields | undefined, missing: string[]): OperationFields {
  if (given && Object.keys(given).length === 0) return {};
  if (given?.implementation && given.implementation !== declared.implementation) return given;
  const inputs: Values = {};
  for (const [name, definition] of Object.entries((declared.inputs ?? {}) as Record<string, Definition | null>)) {
    if (definition?.default !== undefined) inputs[name] = definition.default;
    else if (own(given?.inputs, name) === undefined && definition?.required !== false) missing.push(name);
  }
  return { ...declared, ...given, implementation: declared.implementation, inputs: { ...inputs, ...given?.inputs } };
}

function toOperation(fields: OperationFields, at: At, site: Site): PlanOperation {
  const found = fields.implementation ? findTask(fields.implementation, at, site) : undefined;
  const inputs = found ? { ...fields.inputs, ...("script" in found ? found.script : {}) } : {};
  let mapped = { plugin: "", operation: "", executor: null as string | null };
  if (found && "script" in found) {
    if (own(fields.inputs, "script_path") !== undefined) {
      site.findings.error(at, "The implementation is a script already, so the input script_path cannot be set.");
    }
    mapped = { plugin: "script", operation: SCRIPT_TASK, executor: fields.executor ?? "auto" };
  } else if (found) {
    const executor = fields.executor ?? site.blueprint.plugins[found.plugin]!.executor;
    mapped = { plugin: found.plugin, operation: found.task, executor };
  }
  return {
    ...mapped,
    inputs,
    max_retries: fields.max_retries ?? null,
    retry_interval: fields.retry_interval ?? null,
    timeout: fields.timeout ?? null,
    timeout_recoverable: fields.timeout_recoverable ?? null,
    has_intrinsic_functions: hasCalls(inputs),
  };
}

export function planOperations(ofType: Interfaces, ofTemplate: Interfaces, owner: At, site: Site): PlanOperations {
  const operations: PlanOperations = {};
  const byShortName = new Map<string, PlanOperation | undefined>();
  for (const title of Object.keys({ ...ofType, ...ofTemplate })) {
    const [typeSide, templateSide] = [own(ofType, title), own(ofTemplate, title)];
    for (const name of Object.keys({ ...typeSide, ...templateSide })) {
      const given = fieldsOf(own(templateSide, name));
      const at: At = given ? [templateSide, name] : owner;
      const missing: string[] = [];
      const fields = combine(fieldsOf(own(typeSide, name)) ?? {}, given, missing);
      if (missing.length > 0) site.findings.error(at, `${title}.${name} needs a value for ${missing.join(", ")}.`);
      if (given?.inputs && !fields.implementation) {
        site.findings.warn(at, `${title}.${name} has inputs but no implementation, so it does nothing.`);
      }
      if (given && !own(typeSide, name) && typeSide && title.startsWith("cloudify.interfaces.")) {
        site.findings.warn(at, `${title} has no operation ${name}, so only execute_operation runs it.`);
      }
      const operation = toOperation(fields, at, site);
      operations[`${title}.${name}`] = operation;
      byShortName.set(name, byShortName.has(name) ? undefined : operation);
    }
  }
  for (const [name, operation] of byShortName) if (operation) operations[name] = operation;
  return operations;
}
