/** Finds the code behind an operation: a blueprint's own script, or else one that ships with the package. */
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join, normalize } from "node:path";
import { pathToFileURL } from "node:url";
import type { Operation } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { packageRoot, writePrivately } from "../../plugin/home.js";
import { currentScript } from "../../plugin/moved-scripts.js";
import { operationsOf } from "../dsl/holders.js";
import type { Plan, PlanOperation } from "../dsl/plan.js";
import { runShellScript } from "./shell.js";

const loaded = new Map<string, Promise<Operation>>();

function scriptOf({ plugin, inputs }: PlanOperation): string | undefined {
  const path = plugin === "script" ? inputs.script_path : inputs.script;
  return typeof path === "string" ? normalize(path) : undefined;
}

export function scriptsOf(plan: Plan): string[] {
  return [...new Set(operationsOf(plan).flatMap(({ operation }) => scriptOf(operation) ?? []))];
}

export function isModule(script: string): boolean {
  return /\.[cm]?[jt]s$/.test(script);
}

/** Where a blueprint's folder in the store keeps one of its own scripts. Modules are kept bundled. */
export function storedScript(folder: string, script: string): string {
  return isModule(script) ? join(folder, "modules", `${script}.mjs`) : join(folder, "files", script);
}

/** A module of the package: its source when the engine itself runs from source, else what the build made of it. */
export function shippedModule(path: string): string {
  const fromSource = import.meta.url.endsWith(".ts");
  return fromSource ? join(packageRoot(), path) : join(packageRoot(), "dist", path.replace(/\.ts$/, ".js"));
}

export function isShipped(folder: string, definition: PlanOperation): boolean {
  return !existsSync(storedScript(folder, scriptOf(definition) ?? definition.operation));
}

export function loadOperation(
  stored: { folder: string; files: string },
  definition: PlanOperation,
): Promise<Operation> {
  const { folder } = stored;
  const script = scriptOf(definition) ?? definition.operation;
  if (!isModule(script) && existsSync(storedScript(folder, script))) {
    return Promise.resolve((ctx) => runShellScript(join(stored.files, script), stored.files, ctx));
  }
  const key = `${folder}\0${script}`;
  let operation = loaded.get(key);
  if (!operation) loaded.set(key, (operation = load(folder, script)));
  return operation;
}

async function load(folder: string, script: string): Promise<Operation> {
  const own = storedScript(folder, script);
  const file = existsSync(own)
    ? linkToPackage(own)
    : script.startsWith("scripts/") && shippedModule(currentScript(script));
  if (!file || !existsSync(file)) {
    const message = `The script ${script} is neither in the blueprint's folder nor part of kubewright.`;
    throw new KubewrightError({ code: "script-missing", message, advice: "Correct its path in the blueprint." });
  }
  const module = (await import(pathToFileURL(file).href)) as { default?: unknown };
  if (typeof module.default === "function") return module.default as Operation;
  const advice = "Write it as `export default async function (ctx) { ... }`.";
  throw new KubewrightError({ code: "script-invalid", message: `${script} has no default export to run.`, advice });
}

/** Stored bundles import "kubewright" by name, since the package may have moved by the time they run. */
function linkToPackage(bundle: string): string {
  const url = pathToFileURL(shippedModule("index.ts")).href;
  const linked = `${bundle}.${createHash("sha256").update(url).digest("hex").slice(0, 12)}.mjs`;
  if (!existsSync(linked)) {
    const reference = /(?<=\bfrom |\bimport[ (])"kubewright"/g;
    const code = readFileSync(bundle, "utf8").replace(reference, () => JSON.stringify(url));
    writePrivately(linked, code);
  }
  return linked;
}
