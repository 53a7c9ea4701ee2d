/** Loads a blueprint with everything that it imports, and merges them into one. */
import { realpathSync } from "node:fs";
import { dirname, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { KubewrightError } from "../../plugin/errors.js";
import { type Blueprint, type Document, emptySections, type Sections } from "./document.js";
import type { Findings } from "./findings.js";
import { LIMITS } from "./limits.js";
import { applyNamespace } from "./namespaces.js";
import type { Values } from "./plan.js";
import { hasShape } from "./shape.js";
import { findImport, isInside } from "./sources.js";
import { readText } from "./text.js";
import { isMapping } from "./values.js";
import { checkSize, loadYaml } from "./yaml.js";

export function displayName(file: string, root: string | undefined): string {
  const base = root ?? process.cwd();
  return isInside(base, file) ? relative(base, file) : file;
}

export function loadBlueprint(
  main: string,
  root: string | undefined,
  findings: Findings,
  mainText?: string,
): Blueprint {
  const seen = new Set<string>();
  let bytes = 0;

  const load = (file: string, namespace: string, chain: string[]): Document[] => {
    const name = displayName(file, root);
    const given = chain.length === 0 ? mainText : undefined;
    const real = given === undefined ? realpathSync(file) : file;
    if (seen.has(`${namespace}\0${real}`)) return [];
    seen.add(`${namespace}\0${real}`);
    const text = given ?? readText(file, name);
    bytes += text.length;
    if (seen.size > LIMITS.files || bytes > LIMITS.totalBytes) {
      throw new KubewrightError({
        code: "limit-exceeded",
        message: `${name}: the blueprint imports more than ${LIMITS.files} files or 8 MiB.`,
        advice: "Import only what it uses.",
      });
    }
    const { value, duplicates } = loadYaml(text, name);
    for (const { key, first, second } of duplicates) {
      findings.warnings.add(`${second}: ${key} is given twice; this one replaces the one at ${first}.`);
    }
    const document = value ?? {};
    const documents = hasShape(document, findings) ? [document] : [];
    const imports: unknown = isMapping(document) ? document.imports : undefined;
    if (!Array.isArray(imports)) return documents;

    imports.forEach((entry: unknown, index) => {
      if (typeof entry !== "string") return;
      const [, prefix, target = entry] = /^(\w[\w.-]*?)--(.+)$/.exec(entry) ?? [];
      const found = findImport(target, { file, folder: dirname(main), root });
      if ("problem" in found) return findings.error([imports, index], found.problem);
      const trail = [...chain, real];
      if (trail.includes(realpathSync(found.path))) {
        const cycle = [...trail, found.path].map((path) => displayName(path, root)).join(" -> ");
        return findings.error([imports, index], `The imports form a cycle: ${cycle}.`);
      }
      const imported = load(found.path, prefix ? `${namespace}${prefix}--` : namespace, trail);
      if (prefix) applyNamespace(imported, prefix);
      documents.push(...imported);
    });
    return documents;
  };

  const documents = load(main, "", []);
  findings.stopOnErrors();
  checkSize(documents.flatMap<unknown>(Object.values), displayName(main, root));
  return merge(documents, findings);
}

function merge(documents: Document[], findings: Findings): Blueprint {
  const sections = emptySections();
  for (const section of Object.keys(sections) as (keyof Sections)[]) {
    const merged: Values = sections[section];
    const homes = new Map<string, Values>();
    for (const document of documents) {
      const table: Values = document[section] ?? {};
      for (const [name, entry] of Object.entries(table)) {
        const home = homes.get(name);
        if (!home) {
          homes.set(name, table);
          merged[name] = entry;
        } else if (!isDeepStrictEqual(merged[name], entry)) {
          const clash = `${section}.${name} is also defined at ${findings.place([home, name])}`;
          if (section === "workflows") findings.warn([table, name], `${clash}, and that definition is used.`);
          else findings.error([table, name], `${clash}. Rename or remove one.`);
        }
      }
    }
  }
  const first = <K extends keyof Document>(key: K): Document[K] => documents.find((each) => each[key])?.[key];
  const version = first("tosca_definitions_version");
  if (!version) findings.error([documents[0]], "Add the line tosca_definitions_version: cloudify_dsl_1_5.");
  return {
    ...sections,
    tosca_definitions_version: version,
    description: first("description"),
    metadata: documents[0]?.metadata,
  };
}
