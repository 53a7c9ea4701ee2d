/** Describes settings in JSON Schema, for editors and the dashboard, and in Cloudify's DSL. */
import * as z from "zod";
import type { Setting, Shape } from "../settings/define.js";
import { inputsOf, type Layout, sectionsOf } from "./layout.js";

export type JsonSchema = z.core.JSONSchema.JSONSchema;

/** Keeps what the clean forms of a value have in common. A pattern would lose its flags, and so refuse too much. */
function simplify(node: JsonSchema): void {
  for (const keyword of ["$schema", "pattern", "format", "propertyNames"]) delete node[keyword];
  if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
  if (node.type) delete node.anyOf;
  if (!node.orText) return;
  const { orText: _, description, default: value, ...form } = node;
  for (const keyword of Object.keys(node)) delete node[keyword];
  Object.assign(node, { description, default: value, anyOf: [form, { type: "string" }] });
}

export function schemaOf(setting: Setting): JsonSchema {
  const text = JSON.stringify(z.toJSONSchema(setting, { io: "input", target: "draft-7", unrepresentable: "any" }));
  const schema = JSON.parse(text, (_, value: JsonSchema | null) => {
    if (value?.type || value?.anyOf) simplify(value);
    return value;
  }) as JsonSchema;
  return { ...schema, default: setting.definition.default };
}

export function inputsSchema(layout: Layout): JsonSchema {
  const inputs = Object.entries(sectionsOf(layout)).flatMap(([title, shape]) =>
    Object.entries(shape).map(([name, setting]): [string, JsonSchema] => {
      const { frozen, type } = setting.definition;
      return [
        name,
        { ...schemaOf(setting), "x-group": title, "x-frozen": frozen, "x-multiline": type === "textarea" || undefined },
      ];
    }),
  );
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    type: "object",
    properties: Object.fromEntries(inputs),
    required: Object.entries(inputsOf(layout)).flatMap(([name, { definition }]) =>
      definition.default === undefined && !definition.derived ? name : [],
    ),
    additionalProperties: false,
  };
}

/** A command renders its blueprint several times. */
const schemas = new WeakMap<Setting, JsonSchema>();

const DSL_TYPES: Record<string, string> = { array: "list", object: "dict" };

export const describe = ({ definition }: Setting): string =>
  definition.description + (definition.frozen ? " It is fixed at install." : "");

/** The definitions of inputs or properties. A setting that takes several forms has no type there. */
export function declarations(shape: Shape): Record<string, object> {
  const declare = (setting: Setting): object => {
    const schema = schemas.get(setting) ?? schemaOf(setting);
    schemas.set(setting, schema);
    const { type: jsonType = "any", minimum, default: value } = schema;
    const type = setting.definition.type ?? DSL_TYPES[String(jsonType)] ?? jsonType;
    const constraints =
      setting.definition.derived && minimum !== undefined ? [{ greater_or_equal: minimum }] : undefined;
    return { description: describe(setting), type: type === "any" ? undefined : type, default: value, constraints };
  };
  return Object.fromEntries(Object.entries(shape).map(([name, setting]) => [name, declare(setting)]));
}
