/** Checks values against their definitions, and fills in the defaults of data types. */
import { asCall, hasCalls } from "./calls.js";
import { compilePattern, unmetConstraints } from "./constraints.js";
import type { At } from "./findings.js";
import { LIMITS } from "./limits.js";
import type { DataType, Definition, Definitions, Values } from "./plan.js";
import { isMapping, own, show, suggest } from "./values.js";

/** Types that hold text. As in Cloudify, any value passes for one. */
export const TEXT_TYPES: ReadonlySet<string> = new Set([
  "string",
  "textarea",
  "blueprint_id",
  "deployment_id",
  "capability_value",
  "scaling_group",
  "node_id",
  "node_type",
  "node_instance",
  "secret_key",
  "operation_name",
]);

const CHECKED: Record<string, [description: string, test: (value: unknown) => boolean]> = {
  integer: ["a whole number", Number.isInteger],
  float: ["a number", (value) => typeof value === "number"],
  boolean: ["true or false", (value) => typeof value === "boolean"],
  list: ["a list", Array.isArray],
  dict: ["a mapping", isMapping],
  regex: ["a regular expression", (value) => compilePattern(value) !== undefined],
};

export const BUILT_IN_TYPES: readonly string[] = [...TEXT_TYPES, ...Object.keys(CHECKED)];

export interface Typing {
  dataTypes: Record<string, DataType>;
  complain: (at: At, message: string, kind: "value" | "constraint") => void;
  /** A default may leave out required properties, for whoever uses it to give. */
  partial?: boolean;
}

export interface Subject {
  /** The dotted name that messages use. */
  name: string;
  at: At;
  depth?: number;
}

export function conform(value: unknown, definition: Definition, subject: Subject, typing: Typing): unknown {
  if (asCall(value)) return value;
  const { name, at, depth = 0 } = subject;
  const { type = "", item_type: itemType, constraints } = definition;
  const dataType = own(typing.dataTypes, type);
  const [description, test] = own(CHECKED, dataType ? "dict" : type) ?? [];
  if (test && !test(value)) {
    typing.complain(at, `${name} must be ${description}, not ${show(value)}.`, "value");
    return value;
  }
  if (depth > LIMITS.depth) {
    typing.complain(at, `${name} is nested more than ${LIMITS.depth} deep.`, "value");
    return value;
  }
  let result = value;
  if (dataType) {
    const inherited = isMapping(definition.default) && !asCall(definition.default) ? definition.default : {};
    result = conformAll(value as Values, dataType.properties, { name, at, depth: depth + 1 }, typing, inherited);
  } else if (itemType && Array.isArray(value)) {
    result = value.map((item: unknown, index) =>
      conform(item, { type: itemType }, { name: `${name}[${index}]`, at, depth: depth + 1 }, typing),
    );
  }
  if (constraints && !hasCalls(result)) {
    for (const demand of unmetConstraints(result, constraints)) {
      typing.complain(at, `${name} is ${show(result)}, but must ${demand}.`, "constraint");
    }
  }
  return result;
}

/** `inherited` holds defaults that come before those of the definitions. */
export function conformAll(
  given: Values,
  definitions: Definitions,
  subject: Subject,
  typing: Typing,
  inherited: Values = {},
): Values {
  for (const key of Object.keys(given)) {
    if (own(definitions, key)) continue;
    const hint = suggest(key, Object.keys(definitions));
    typing.complain([given, key], `${subject.name} has no property ${key}.${hint}`, "value");
  }
  const result: Values = {};
  const lenient = typing.partial || given.use_external_resource === true;
  for (const [key, declared] of Object.entries(definitions)) {
    const definition = Object.hasOwn(inherited, key) ? { ...declared, default: inherited[key] } : declared;
    const isGiven = Object.hasOwn(given, key);
    const value = isGiven ? given[key] : definition.default;
    if (value === undefined) {
      if (definition.required === false || lenient) continue;
      typing.complain(subject.at, `${subject.name} needs the property ${key}.`, "value");
    } else if (value === null && (definition.required === false || definition.default === null)) {
      result[key] = null;
    } else {
      const inner = { name: `${subject.name}.${key}`, at: isGiven ? ([given, key] as const) : subject.at };
      result[key] = conform(value, definition, { ...inner, depth: subject.depth }, typing);
    }
  }
  return result;
}
