/** What a form is made from: the part of JSON Schema that the inputs' schema uses. */
import type { Definition, Definitions, Values } from "../api/resources.js";

export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  minimum?: number;
  maximum?: number;
  readOnly?: boolean;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  items?: Schema;
  /** The first is the preferred form. */
  anyOf?: Schema[];
  "x-group"?: string;
  "x-frozen"?: boolean;
  "x-multiline"?: boolean;
  /** What to show for each value of `enum`. */
  "x-labels"?: Record<string, string>;
  /** In YAML, `1.10`, `010` and `no` stay text. */
  "x-as-typed"?: boolean;
}

export type Kind = "choice" | "flag" | "number" | "text" | "object" | "list" | "map" | "yaml";

const TEXT_TYPES = /^(string|textarea|regex|secret_key|scaling_group|node_instance|\w+_(id|name|type))$/;
const TYPES: Record<string, string> = { integer: "integer", float: "number", boolean: "boolean" };

export function isMapping(value: unknown): value is Values {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isCall(value: unknown): boolean {
  return isMapping(value) && Object.keys(value).length === 1 && /^(get_\w+|concat)$/.test(Object.keys(value)[0] ?? "");
}

function fromDefinition(definition: Definition): Schema {
  const { type = "", default: fallback, constraints = [] } = definition;
  const values = constraints.find((constraint) => "valid_values" in constraint)?.valid_values;
  const implied = type === "" && (typeof fallback === "boolean" || (typeof fallback === "string" && fallback !== ""));
  return {
    type: TEXT_TYPES.test(type) ? "string" : implied ? typeof fallback : TYPES[type],
    ...(type === "list" && TEXT_TYPES.test(definition.item_type ?? "") && { type: "array", items: { type: "string" } }),
    title: definition.display_label,
    description: definition.description,
    default: fallback ?? undefined,
    enum: Array.isArray(values) ? values : undefined,
    "x-multiline": type === "textarea",
    "x-as-typed": definition.as_typed,
  };
}

/** A blueprint's inputs, or a workflow's parameters. `known` describes the plugin's inputs more closely. */
export function schemaOf(definitions: Definitions, known: Schema = {}): Schema {
  const isRequired = (name: string, { default: fallback, required }: Definition) =>
    fallback === undefined && required !== false && (!known.properties?.[name] || known.required?.includes(name));
  const entries = Object.entries(definitions).filter(([name, each]) => !each.hidden || isRequired(name, each));
  const merged = (name: string, definition: Definition): Schema => {
    const own = fromDefinition(definition);
    const closer = known.properties?.[name];
    return closer
      ? { ...closer, default: own.default, enum: own.enum ?? closer.enum, "x-as-typed": own["x-as-typed"] }
      : own;
  };
  return {
    type: "object",
    properties: Object.fromEntries(entries.map(([name, definition]) => [name, merged(name, definition)])),
    required: entries.filter(([name, definition]) => isRequired(name, definition)).map(([name]) => name),
  };
}

function kindOf(schema: Schema): Kind {
  const types = [schema.type].flat();
  if (schema.enum) return "choice";
  if (types.includes("string")) return "text";
  if (types.includes("boolean")) return "flag";
  if (types.includes("integer") || types.includes("number")) return "number";
  if (types.includes("array"))
    return schema.items && formsOf(schema.items).some((each) => kindOf(each) !== "yaml") ? "list" : "yaml";
  if (schema.properties) return "object";
  return isMapping(schema.additionalProperties) ? "map" : "yaml";
}

export function formsOf(schema: Schema): Schema[] {
  return schema.anyOf?.flatMap(formsOf) ?? [schema];
}

function holds(form: Schema, value: unknown): boolean {
  const kind = kindOf(form);
  if (kind === "list") return Array.isArray(value);
  if (kind === "map") return isMapping(value) && !isCall(value);
  // Fields would hide a key that they do not know.
  if (kind === "object")
    return isMapping(value) && Object.keys(value).every((key) => Object.hasOwn(form.properties ?? {}, key));
  if (kind === "flag") return typeof value === "boolean";
  return typeof value !== "object" || (kind !== "choice" && isCall(value));
}

/** The control that can show this value. One of an unforeseen shape is edited as YAML, so nothing of it is lost. */
export function controlFor(schema: Schema, value: unknown): { kind: Kind; form: Schema } {
  const forms = formsOf(schema);
  const form = value === undefined || value === null ? forms[0] : forms.find((each) => holds(each, value));
  return { kind: form && !(value instanceof Unparsed) ? kindOf(form) : "yaml", form: form ?? schema };
}

/** The text of a YAML control while it is not valid. */
export class Unparsed {
  constructor(
    readonly text: string,
    readonly error: string,
  ) {}

  toJSON(): string {
    return this.text;
  }
}
