/** The shape of one blueprint file. What its names refer to is checked once the imports are merged. */
import * as z from "zod";
import type { Findings } from "./findings.js";
import type { Definition, Values } from "./plan.js";
import { isMapping, show, suggest } from "./values.js";

const any = z.unknown();
const text = z.string();
const flag = z.boolean();
const mapping = z.record(text, any);
const names = z.array(text).min(1, "must not be empty");
const seconds = z.number().min(0, "must be >= 0");

/** Cloudify takes a key with nothing after it as absent. Values are edited in place, so that they keep their lines. */
function fields<Optional extends z.ZodRawShape, Required extends z.ZodRawShape = Record<never, never>>(
  optional: Optional,
  required = {} as Required,
) {
  const known: z.ZodRawShape = { ...required, ...optional };
  const error = ({ code }: { code: string }) => (code === "unrecognized_keys" ? Object.keys(known).join(", ") : null);
  return z.preprocess(
    (value) => {
      if (isMapping(value)) for (const key in known) if (value[key] === null && known[key] !== any) delete value[key];
      return value;
    },
    z.strictObject({ ...required, ...z.object(optional).partial().shape }, { error }),
  );
}

/** Where the key is a name, one with nothing after it is an empty declaration. */
function tableOf<T>(entry: z.ZodType<T>): z.ZodType<Record<string, T>> {
  return z.preprocess(
    (value) => {
      if (isMapping(value)) for (const key in value) value[key] ??= {};
      return value;
    },
    z.record(text, entry),
  );
}

const definitions = tableOf<Definition>(
  fields({
    type: text,
    item_type: text,
    description: text,
    default: any,
    required: flag,
    constraints: z.array(mapping),
    display_label: text,
    display: mapping,
    hidden: flag,
  }),
);
const operation = fields({
  implementation: text,
  /** Definitions in a type, values in a template. */
  inputs: mapping,
  executor: z.enum(["central_deployment_agent", "host_agent", "auto"]),
  max_retries: z.int().min(-1, "must be >= -1"),
  retry_interval: seconds,
  timeout: seconds,
  timeout_recoverable: flag,
});
const interfaces = tableOf(tableOf(operation.or(text)));
const ofBothEnds = { source_interfaces: interfaces, target_interfaces: interfaces };
const declaration = { derived_from: text, description: text, properties: definitions };
const nodeType = fields({ ...declaration, interfaces });
const relationshipType = fields({ ...declaration, ...ofBothEnds });
const counts = fields({ default_instances: any, min_instances: any, max_instances: any });
const relationship = fields({ properties: mapping, ...ofBothEnds }, { type: text, target: text });
const nodeTemplate = fields(
  {
    properties: mapping,
    interfaces,
    relationships: z.array(relationship),
    instances: fields({}, { deploy: any }),
    capabilities: fields({ scalable: fields({ properties: counts }) }),
  },
  { type: text },
);
const availabilityRules = fields({
  available: flag,
  node_instances_active: z.array(z.enum(["all", "partial", "none"])),
  node_types_required: z.array(text),
});
const workflow = fields(
  { description: text, parameters: definitions, is_cascading: flag, availability_rules: availabilityRules },
  { mapping: text },
);
const outputs = tableOf(fields({ description: text }, { value: any }));
const labels = tableOf(fields({}, { values: z.array(any) }));

/** The sections that imports add to. */
export const SECTIONS = {
  inputs: definitions,
  plugins: tableOf(z.looseObject({ executor: z.custom<string>() })),
  data_types: tableOf(fields({ ...declaration, version: any })),
  node_types: tableOf(nodeType),
  relationships: tableOf(relationshipType),
  node_templates: tableOf(nodeTemplate),
  workflows: tableOf(workflow.or(text)),
  groups: tableOf(fields({ policies: mapping }, { members: names })),
  policies: tableOf(fields({ properties: counts }, { type: text, targets: names })),
  policy_types: mapping,
  policy_triggers: mapping,
  outputs,
  capabilities: outputs,
  labels,
  blueprint_labels: labels,
  deployment_settings: fields({ display_name: any, id_template: any, default_groups: any, default_schedules: any }),
  resource_tags: mapping,
  upload_resources: mapping,
};

const document = fields({
  tosca_definitions_version: z.enum([0, 1, 2, 3, 4, 5].map((minor) => `cloudify_dsl_1_${minor}`)),
  description: text,
  metadata: mapping,
  imports: z.array(text),
  dsl_definitions: any,
  ...SECTIONS,
});

export type OperationFields = z.output<typeof operation>;
export type Interfaces = z.output<typeof interfaces>;
export type TypeDeclaration = z.output<typeof nodeType> & z.output<typeof relationshipType>;
export type RelationshipTemplate = z.output<typeof relationship>;
export type NodeTemplate = z.output<typeof nodeTemplate>;
export type Document = z.output<typeof document>;
export type Sections = Required<Pick<Document, keyof typeof SECTIONS>>;
export type Blueprint = Document & Sections;

export function hasShape(value: unknown, findings: Findings): value is Document {
  const { success, error } = document.safeParse(value);
  for (const issue of error?.issues ?? []) report(issue, issue.path.map(String), value, findings);
  return success;
}

const KINDS: Record<string, string> = {
  object: "a mapping",
  record: "a mapping",
  array: "a list",
  string: "text",
  int: "a whole number",
  number: "a number",
  boolean: "true or false",
};

function report(issue: z.core.$ZodIssue, path: string[], root: unknown, findings: Findings): void {
  const valueAt = (keys: string[]): unknown => keys.reduce((value, key) => (value as Values)[key], root);
  const complain = (keys: string[], complaint: string, at = [valueAt(keys.slice(0, -1)), keys.at(-1)] as const): void =>
    findings.error(at, `${keys.join(".") || "The file"} ${complaint}`);
  const value = valueAt(path);
  if (value === undefined) return complain(path.slice(0, -1), `needs the key ${path.at(-1)}.`);
  switch (issue.code) {
    case "unrecognized_keys":
      for (const key of issue.keys) {
        const hint = suggest(key, issue.message.split(", ")) || ` It takes ${issue.message}.`;
        complain(path, `has the unknown key ${key}.${hint}`, [value, key]);
      }
      return;
    case "invalid_union":
      if (!isMapping(value)) return complain(path, `must be a mapping or text, not ${show(value)}.`);
      return issue.errors[0]?.forEach((each) => report(each, [...path, ...each.path.map(String)], root, findings));
    case "invalid_value":
      return complain(path, `must be one of ${issue.values.join(", ")}.`);
    case "invalid_type":
      return complain(path, `must be ${KINDS[issue.expected]}, not ${show(value)}.`);
    default:
      return complain(path, `${issue.message}.`);
  }
}
