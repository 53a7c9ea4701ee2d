/** Finds the credentials in values that are about to be stored, and puts the name of a secret in their place. */
import { asCall } from "../dsl/calls.js";
import { operationsOf } from "../dsl/holders.js";
import type { Plan, Values } from "../dsl/plan.js";
import { isMapping, mapValues } from "../dsl/values.js";

/** Keeps a value as a secret, and returns the secret's name. */
export type Seal = (value: string) => string;

const CREDENTIAL_NAME =
  /(?:password|passwd|passphrase|token|client[_-]?secret|(?:certificate|private|secret|access|api)[_-]?key)$/i;
const CREDENTIAL_TEXT = [
  /PRIVATE KEY-----|^PuTTY-User-Key-File/m,
  // A URL with a login, or with a token in its query.
  /\bhttps?:\/\/[^\s/@]{1,2048}@|:\/\/[^\s/@:]{0,256}:[^\s/@]{1,2048}@/,
  /[?&][\w.-]{0,64}(?:token|password|secret|signature|sig|key)=[^\s&]/i,
  // YAML as text.
  /\b(?:password|token|tlsBootstrapToken|certificateKey|client-key-data)"?: *[^\s#]|\bkind"?: *["']?Secret\b/,
];

/** Returns a copy. `name` is the key under which the value stands. */
export function sealValue(value: unknown, name: string, seal: Seal, isSecret = false): unknown {
  if (typeof value === "string") {
    const isCredential = isSecret || CREDENTIAL_NAME.test(name) || CREDENTIAL_TEXT.some((form) => form.test(value));
    return isCredential && value !== "" ? { get_secret: seal(value) } : value;
  }
  if (Array.isArray(value)) return value.map((item) => sealValue(item, name, seal, isSecret));
  if (!isMapping(value) || asCall(value)) return value;
  return mapValues(value, (each, key) => sealValue(each, key, seal, isSecret || holdsSecret(value, key)));
}

/** Nothing tells a file that holds a key from one that does not, so the content of every file counts. */
function holdsSecret(holder: Values, key: string): boolean {
  if (key === "content") return "path" in holder;
  // An entry in a list of names and values, such as a container's `env`.
  if (key === "value") return typeof holder.name === "string" && CREDENTIAL_NAME.test(holder.name);
  return holder.kind === "Secret" && (key === "data" || key === "stringData");
}

export function sealValues(values: Values, seal: Seal): Values {
  return mapValues(values, (value, name) => sealValue(value, name, seal));
}

/** For those of an execution's parameters in which functions are evaluated. */
export function sealParameters(parameters: Values, seal: Seal): Values {
  const isEvaluated = (name: string): boolean => /^(?:inputs|operation_kwargs|\w+_parms)$/.test(name);
  return mapValues(parameters, (value, name) =>
    isEvaluated(name) && isMapping(value) ? sealValues(value, seal) : value,
  );
}

/** For what a blueprint says itself: properties, the inputs of operations, and defaults. */
export function sealPlan(parsed: Plan, seal: Seal): Plan {
  const plan = structuredClone(parsed);
  for (const holder of plan.nodes.flatMap((node) => [node, ...node.relationships])) {
    holder.properties = sealValues(holder.properties, seal);
  }
  for (const { operation } of operationsOf(plan)) operation.inputs = sealValues(operation.inputs, seal);
  const tables = [
    plan.inputs,
    ...Object.values(plan.node_type_properties),
    ...Object.values(plan.operation_inputs ?? {}),
    ...Object.values(plan.data_types).map(({ properties }) => properties),
  ];
  for (const [name, definition] of tables.flatMap((table) => Object.entries(table))) {
    if (definition.default !== undefined) definition.default = sealValue(definition.default, name, seal);
  }
  return plan;
}
