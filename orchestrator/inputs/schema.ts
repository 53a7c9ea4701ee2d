/** A JSON Schema of a blueprint's inputs, with which an editor completes and checks an inputs file. */
import { hasCalls } from "../dsl/calls.js";
import type { DataType, Definition, Definitions, Values } from "../dsl/plan.js";
import { mapValues, own } from "../dsl/values.js";
import { isText } from "./coerce.js";

type DataTypes = Record<string, DataType>;

const TYPES: Record<string, string> = {
  integer: "integer",
  float: "number",
  boolean: "boolean",
  list: "array",
  dict: "object",
};

export function inputsSchema(definitions: Definitions, dataTypes: DataTypes = {}): Values {
  return { $schema: "http://json-schema.org/draft-07/schema#", ...objectSchema(definitions, dataTypes) };
}

function objectSchema(definitions: Definitions, dataTypes: DataTypes, defaults: unknown = {}): Values {
  const isRequired = ([name, each]: [string, Definition]): boolean =>
    each.default === undefined && each.required !== false && own(defaults as Values, name) === undefined;
  return {
    type: "object",
    properties: mapValues(definitions, (definition) => valueSchema(definition, dataTypes)),
    required: Object.entries(definitions)
      .filter(isRequired)
      .map(([name]) => name),
    additionalProperties: false,
  };
}

function valueSchema(definition: Definition, dataTypes: DataTypes): Values {
  const dataType = own(dataTypes, definition.type ?? "");
  const type = isText(definition) ? "string" : own(TYPES, definition.type ?? "");
  const schema: Values = dataType ? objectSchema(dataType.properties, dataTypes, definition.default) : {};
  if (type) schema.type = type;
  if (definition.display_label) schema.title = definition.display_label;
  if (definition.description) schema.description = definition.description.trim();
  if (definition.default !== undefined && !hasCalls(definition.default)) schema.default = definition.default;
  if (definition.item_type) schema.items = valueSchema({ type: definition.item_type }, dataTypes);
  for (const [name, argument] of (definition.constraints ?? []).flatMap(Object.entries<unknown>)) {
    Object.assign(schema, own(keywordsFor(argument, type), name));
  }
  return schema;
}

/** The keywords that stand for each constraint, given its argument. */
function keywordsFor(argument: unknown, type: string | undefined): Record<string, Values> {
  const unit = type === "array" ? "Items" : type === "object" ? "Properties" : "Length";
  const [least, most] = [{ [`min${unit}`]: argument }, { [`max${unit}`]: argument }];
  const [low, high] = Array.isArray(argument) ? (argument as unknown[]) : [argument, argument];
  return {
    equal: { const: argument },
    valid_values: { enum: argument },
    length: { ...least, ...most },
    min_length: least,
    max_length: most,
    pattern: { pattern: `^(?:${String(low)})` },
    ...(typeof low === "number" && {
      greater_than: { exclusiveMinimum: low },
      greater_or_equal: { minimum: low },
      less_than: { exclusiveMaximum: high },
      less_or_equal: { maximum: high },
      in_range: { minimum: low, maximum: high },
    }),
  };
}
