/** Checks the shape of one blueprint file. What its names refer to is checked once the imports are merged. */
import { Ajv, type ErrorObject, type SchemaObject, type ValidateFunction } from "ajv";
import type { Document } from "./document.js";
import type { Findings } from "./findings.js";
import type { Values } from "./plan.js";
import { isMapping, show, suggest } from "./values.js";

const any = {};
const text = { type: "string" };
const flag = { type: "boolean" };
const mapping = { type: "object" };
const listOf = (items: SchemaObject): SchemaObject => ({ type: "array", items });
const tableOf = (entry: SchemaObject): SchemaObject => ({ type: "object", additionalProperties: entry });
const ref = (name: string): SchemaObject => ({ $ref: `#/$defs/${name}` });
const fields = (properties: Values, ...required: string[]): SchemaObject => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});
const orText = (schema: SchemaObject): SchemaObject => ({ ...schema, type: ["object", "string"] });

const definitions = ref("definitions");
const interfaces = ref("interfaces");
const names = { ...listOf(text), minItems: 1 };
const declaration = { derived_from: text, description: text, properties: definitions };
const counts = fields({ default_instances: any, min_instances: any, max_instances: any });

const SCHEMA = {
  $defs: {
    definitions: tableOf(
      fields({
        type: text,
        item_type: text,
        description: text,
        default: any,
        required: flag,
        constraints: listOf(mapping),
        display_label: text,
        display: mapping,
        hidden: flag,
      }),
    ),
    interfaces: tableOf(
      tableOf(
        orText(
          fields({
            implementation: text,
            inputs: mapping,
            executor: { enum: ["central_deployment_agent", "host_agent", "auto"] },
            max_retries: { type: "integer", minimum: -1 },
            retry_interval: { type: "number", minimum: 0 },
            timeout: { type: "number", minimum: 0 },
            timeout_recoverable: flag,
          }),
        ),
      ),
    ),
    outputs: tableOf(fields({ description: text, value: any }, "value")),
    labels: tableOf(fields({ values: { type: "array" } }, "values")),
  },
  ...fields({
    tosca_definitions_version: { enum: [0, 1, 2, 3, 4, 5].map((minor) => `cloudify_dsl_1_${minor}`) },
    description: text,
    metadata: mapping,
    imports: listOf(text),
    dsl_definitions: any,
    inputs: definitions,
    plugins: tableOf({ ...mapping, required: ["executor"] }),
    data_types: tableOf(fields({ ...declaration, version: any })),
    node_types: tableOf(fields({ ...declaration, interfaces })),
    relationships: tableOf(fields({ ...declaration, source_interfaces: interfaces, target_interfaces: interfaces })),
    node_templates: tableOf(
      fields(
        {
          type: text,
          properties: mapping,
          interfaces,
          relationships: listOf(
            fields(
              {
                type: text,
                target: text,
                properties: mapping,
                source_interfaces: interfaces,
                target_interfaces: interfaces,
              },
              "type",
              "target",
            ),
          ),
          instances: fields({ deploy: any }, "deploy"),
          capabilities: fields({ scalable: fields({ properties: counts }) }),
        },
        "type",
      ),
    ),
    workflows: tableOf(
      orText(
        fields(
          {
            mapping: text,
            description: text,
            parameters: definitions,
            is_cascading: flag,
            availability_rules: fields({
              available: flag,
              node_instances_active: listOf({ enum: ["all", "partial", "none"] }),
              node_types_required: listOf(text),
            }),
          },
          "mapping",
        ),
      ),
    ),
    groups: tableOf(fields({ members: names, policies: mapping }, "members")),
    policies: tableOf(fields({ type: text, targets: names, properties: counts }, "type", "targets")),
    policy_types: mapping,
    policy_triggers: mapping,
    outputs: ref("outputs"),
    capabilities: ref("outputs"),
    labels: ref("labels"),
    blueprint_labels: ref("labels"),
    deployment_settings: fields({ display_name: any, id_template: any, default_groups: any, default_schedules: any }),
    resource_tags: mapping,
    upload_resources: mapping,
  }),
};

let validate: ValidateFunction<Document> | undefined;

export function hasShape(value: unknown, findings: Findings): value is Document {
  // The schema is ours and runs a few times a process, so checking and optimising it would cost more than it gives.
  validate ??= new Ajv({
    allErrors: true,
    verbose: true,
    strict: false,
    meta: false,
    validateSchema: false,
    inlineRefs: false,
    code: { optimize: false },
  }).compile<Document>(SCHEMA);
  fillBlanks(value, SCHEMA);
  if (validate(value)) return true;
  for (const error of validate.errors ?? []) report(error, value, findings);
  return false;
}

/** Cloudify takes a key with nothing after it as absent, or as an empty declaration where the key is a name. */
function fillBlanks(value: unknown, given: SchemaObject): void {
  const schema = given.$ref ? SCHEMA.$defs[(given.$ref as string).slice(8) as "labels"] : given;
  if (Array.isArray(value) && schema.items) for (const item of value) fillBlanks(item, schema.items as SchemaObject);
  if (!isMapping(value)) return;
  const known = schema.properties as Record<string, SchemaObject> | undefined;
  for (const key of Object.keys(value)) {
    const inner = known ? known[key] : (schema.additionalProperties as SchemaObject | undefined);
    if (!inner || inner === any) continue;
    if (value[key] !== null) fillBlanks(value[key], inner);
    else if (known) delete value[key];
    else value[key] = {};
  }
}

const KINDS: Record<string, string> = {
  object: "a mapping",
  array: "a list",
  string: "text",
  integer: "a whole number",
  number: "a number",
  boolean: "true or false",
};

function report(error: ErrorObject, root: unknown, findings: Findings): void {
  const path = error.instancePath
    .split("/")
    .slice(1)
    .map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~"));
  const parent = path.slice(0, -1).reduce((value, key) => (value as Values)[key], root);
  const subject = path.join(".") || "The file";
  const params = error.params as Record<string, string | string[]>;
  if (error.keyword === "additionalProperties") {
    const key = String(params.additionalProperty);
    const known = Object.keys(error.parentSchema?.properties as Values);
    const hint = suggest(key, known) || ` It takes ${known.join(", ")}.`;
    return findings.error([error.data, key], `${subject} has the unknown key ${key}.${hint}`);
  }
  let complaint = error.message;
  if (error.keyword === "required") complaint = `needs the key ${String(params.missingProperty)}`;
  if (error.keyword === "enum") complaint = `must be one of ${(params.allowedValues as string[]).join(", ")}`;
  if (error.keyword === "type") {
    const kinds = [params.type].flat().map((kind) => KINDS[kind ?? ""]);
    complaint = `must be ${kinds.join(" or ")}, not ${show(error.data)}`;
  }
  findings.error([parent, path.at(-1)], `${subject} ${complaint}.`);
}
