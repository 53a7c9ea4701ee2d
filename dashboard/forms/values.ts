/** Between the text in a form's controls and the typed values that the API takes. */
import { CORE_SCHEMA, dump, load, YAMLException } from "js-yaml";
import type { Definition, Definitions, Values } from "../api/resources.js";
import { AS_TYPED, yaml11 } from "../../plugin/yaml-scalars.js";

export type Texts = Record<string, string>;
export type Kind = "text" | "integer" | "float" | "boolean" | "yaml";

const TEXT_TYPES = /^(string|textarea|regex|secret_key|scaling_group|node_instance|\w+_(id|name|type))$/;

export function kindOf({ type, default: fallback }: Definition): Kind {
  if (type === "integer" || type === "float" || type === "boolean") return type;
  if (type === undefined && typeof fallback === "boolean") return "boolean";
  return TEXT_TYPES.test(type ?? "") ? "text" : "yaml";
}

export function isRequired(definition: Definition): boolean {
  return definition.default === undefined && definition.required !== false;
}

export function toYaml(value: unknown): string {
  return dump(value, { lineWidth: -1, schema: CORE_SCHEMA }).trimEnd();
}

export function toText(value: unknown, definition: Definition): string {
  if (value === undefined || value === null || value === "") return "";
  if (typeof value === "object" && Object.keys(value).length === 0 && isEmpty(definition.default)) return "";
  return typeof value === "string" && kindOf(definition) !== "yaml" ? value : toYaml(value);
}

function isEmpty(value: unknown): boolean {
  return typeof value === "object" && value !== null && Object.keys(value).length === 0;
}

/** What each control holds before the user types: the value in use, or else the default. */
export function initialTexts(definitions: Definitions, values: Values = {}): Texts {
  return Object.fromEntries(
    Object.entries(definitions).map(([name, definition]) => [
      name,
      toText(values[name] ?? definition.default, definition),
    ]),
  );
}

/** Reads only what differs from `initial`, so that an untouched value is never rewritten by a trip through text. */
export function readTexts(definitions: Definitions, texts: Texts, initial: Texts): { values: Values; errors: Texts } {
  const values: Values = {};
  const errors: Texts = {};
  for (const [name, definition] of Object.entries(definitions)) {
    const text = texts[name] ?? "";
    const blank = text.trim() === "";
    if (blank && isRequired(definition)) errors[name] = "A value is required.";
    else if (text === initial[name]) continue;
    else if (blank) values[name] = definition.default ?? null;
    else {
      try {
        values[name] = readText(text, definition);
      } catch (error) {
        errors[name] = error instanceof YAMLException ? describeYamlError(error) : (error as Error).message;
      }
    }
  }
  return { values, errors };
}

function describeYamlError({ reason, mark }: YAMLException): string {
  return `This is not valid YAML: ${reason}${mark ? ` (line ${mark.line + 1})` : ""}.`;
}

function readText(text: string, definition: Definition): unknown {
  const trimmed = text.trim();
  switch (kindOf(definition)) {
    case "text":
      // Descriptions tell the reader of an inputs file to quote a version.
      return trimmed.includes("\n") ? text : trimmed.replace(/^"([\d.]+)"$/, "$1");
    case "boolean":
      return trimmed === "true";
    case "integer":
      if (!/^[+-]?\d+$/.test(trimmed)) throw new Error("Enter a whole number.");
      return Number(trimmed);
    case "float":
      if (!Number.isFinite(Number(trimmed))) throw new Error("Enter a number.");
      return Number(trimmed);
    case "yaml":
      return readYaml(text, definition);
  }
}

/** An inline manifest is read as kubectl would read it, where 0644 is a number. */
function withManifests(typed: unknown, meant: unknown): unknown {
  if (typeof typed !== "object" || typed === null) return typed;
  const other = (key: string | number): unknown => (meant as Values | undefined)?.[key];
  if (Array.isArray(typed)) return typed.map((item, index) => withManifests(item, other(index)));
  const entries = Object.entries(typed).map(([key, item]: [string, unknown]) => [
    key,
    key === "object" && typeof item === "object" ? other(key) : withManifests(item, other(key)),
  ]);
  return Object.fromEntries(entries);
}

function readYaml(text: string, definition: Definition): unknown {
  const value = load(text, { schema: definition.as_typed ? AS_TYPED : CORE_SCHEMA });
  const trimmed = text.trim();
  if (typeof value === "object" && value !== null) {
    const meant = load(text, { schema: yaml11((meaning) => meaning), json: definition.as_typed });
    return definition.as_typed ? withManifests(load(text, { schema: AS_TYPED }), meant) : meant;
  }
  if (definition.type === "dict") throw new Error("Enter a mapping, with one key: value on each line.");
  if (definition.type === "list")
    return trimmed
      .split(/[,\n]/)
      .map((item) => item.trim())
      .filter(Boolean);
  // YAML would read the version 1.30 as 1.3, and join the lines of a plain scalar.
  if (typeof value === "number" && String(value) !== trimmed.replace(/^\+/, "")) return trimmed;
  return typeof value === "string" && trimmed.includes("\n") && !/^["'|>]/.test(trimmed) ? trimmed : value;
}
