/** All that the engine knows of the package's plugin. plugin.yaml declares it, and says what each entry means. */
import { load } from "js-yaml";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { packageRoot } from "../../plugin/home.js";
import type { Definitions } from "./plan.js";

interface Plugin {
  name: string;
  renderer: string;
  unmasked_operations: string[];
  logins: Record<string, string[]>;
  gained_operations: { type: string; operations: string[]; with_property: string }[];
  workflow_parameters: Record<string, Definitions>;
}

const document = load(readFileSync(join(packageRoot(), "plugin.yaml"), "utf8"));

export const PLUGIN = (document as { dsl_definitions: { embedded_engine: Plugin } }).dsl_definitions.embedded_engine;

/** An import's namespace may stand before the type's name. */
export function isPluginType(type: string): boolean {
  return type.includes(`cloudify.nodes.${PLUGIN.name}.`);
}

export function isPluginOperation(operation: string): boolean {
  return operation.startsWith(`${PLUGIN.name}.`);
}
