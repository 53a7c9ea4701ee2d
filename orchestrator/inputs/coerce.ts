/** Turns values as people type them into the types that their definitions declare. */
import { isKubewrightError } from "../../plugin/errors.js";
import { asTyped } from "../dsl/as-typed.js";
import { asCall } from "../dsl/calls.js";
import type { DataType, Definition, Definitions, Values } from "../dsl/plan.js";
import { TEXT_TYPES } from "../dsl/typing.js";
import { isMapping, mapValues, own } from "../dsl/values.js";
import { loadYaml } from "../dsl/yaml.js";

type DataTypes = Record<string, DataType>;

/** What cannot be converted stays as it is, for the check of types to report. */
export function coerce(values: Values, definitions: Definitions, dataTypes: DataTypes = {}): Values {
  return mapValues(values, (value, name) => {
    const definition = own(definitions, name);
    // A file's content, an inline manifest and a template's values are data, in which spaces count.
    if (!definition && ["content", "object", "values"].includes(name)) return value;
    return coerceValue(entryOf(values, name, definition ?? {}), definition ?? {}, dataTypes);
  });
}

/** Where the target is text, an entry is what was typed, whatever YAML or JSON took it for. */
export function entryOf(holder: Values, name: string, definition: Definition): unknown {
  const isScalar = typeof holder[name] !== "object";
  const wantsText = definition.as_typed || isText({ type: definition.item_type }) || (isScalar && isText(definition));
  return wantsText ? asTyped(holder, name) : holder[name];
}

export function isText({ type = "" }: Definition): boolean {
  return TEXT_TYPES.has(type) || type === "regex";
}

function coerceValue(given: unknown, definition: Definition, dataTypes: DataTypes): unknown {
  if (given === null || given === undefined || asCall(given)) return given;
  // Text of several lines is a document, in which spaces may count.
  const value =
    typeof given === "string" && !given.trim().includes("\n") && !given.endsWith("\n") ? given.trim() : given;
  if (isText(definition)) return typeof value === "number" || typeof value === "boolean" ? String(value) : value;
  const type = definition.type ?? impliedType(definition.default);
  const parsed = typeof value === "string" ? fromText(value, type, definition) : value;
  if (definition.type === "list" || Array.isArray(parsed)) {
    const items = Array.isArray(parsed) ? parsed : listFrom(parsed);
    return items.map((item) => coerceValue(item, { type: definition.item_type }, dataTypes));
  }
  return isMapping(parsed) ? coerce(parsed, own(dataTypes, type ?? "")?.properties ?? {}, dataTypes) : parsed;
}

/** An input that takes several shapes has no type, but its default still tells what `yes` or `[a]` means. */
function impliedType(example: unknown): string | undefined {
  if (typeof example === "boolean") return "boolean";
  if (typeof example === "number") return "float";
  return typeof example === "object" && example !== null ? "dict" : undefined;
}

function fromText(text: string, type: string | undefined, definition: Definition): unknown {
  if (type === undefined) return text;
  if (type === "boolean") {
    if (/^(?:true|yes|on|y|1)$/i.test(text)) return true;
    return /^(?:false|no|off|n|0)$/i.test(text) ? false : text;
  }
  if (type === "integer" || type === "float") return /^[-+]?(?:\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : text;
  return parseCollection(text, definition) ?? text;
}

/** The list or mapping that the text spells in JSON or flow YAML. `[::1]:22` only starts like one. */
export function parseCollection(text: string, definition: Definition = {}): unknown {
  if (!/^(?:\[.*\]|\{.*\})$/s.test(text) || /^\[[\da-f]*:[\da-f]*:[\da-f:.]*\]$/i.test(text)) return undefined;
  try {
    return entryOf(
      loadYaml(`value: ${text.replaceAll("\n", "\n  ")}`, "the value").value as Values,
      "value",
      definition,
    );
  } catch (error) {
    if (isKubewrightError(error, "invalid-yaml")) return undefined;
    throw error;
  }
}

function listFrom(value: unknown): unknown[] {
  return typeof value === "string" ? value.split(",").filter((item) => item.trim() !== "") : [value];
}
