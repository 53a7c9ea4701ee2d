/** Recognises intrinsic functions: mappings whose only key is a function's name. */
import type { Values } from "./plan.js";
import { isMapping } from "./values.js";

/** `list` is the least and greatest length of a list of arguments; `single` allows one argument without a list. */
const SIGNATURES = {
  get_input: { single: true, list: [1, Infinity], usage: "NAME or [NAME, KEY, ...]" },
  get_property: { single: false, list: [2, Infinity], usage: "[NODE, PROPERTY, KEY, ...]" },
  get_attribute: { single: false, list: [2, Infinity], usage: "[NODE, ATTRIBUTE, KEY, ...]" },
  get_attributes_list: { single: false, list: [2, Infinity], usage: "[NODE, ATTRIBUTE, KEY, ...]" },
  get_attributes_dict: { single: false, list: [2, Infinity], usage: "[NODE, ATTRIBUTE, ATTRIBUTE, ...]" },
  get_secret: { single: true, list: [1, Infinity], usage: "NAME or [NAME, KEY, ...]" },
  get_capability: { single: false, list: [2, Infinity], usage: "[DEPLOYMENT, CAPABILITY, KEY, ...]" },
  get_environment_capability: { single: true, list: [1, Infinity], usage: "NAME or [NAME, KEY, ...]" },
  get_group_capability: { single: false, list: [2, Infinity], usage: "[GROUP, CAPABILITY, ...]" },
  get_consumers: { single: true, list: [1, 1], usage: "ids, names or count" },
  get_label: { single: true, list: [1, 2], usage: "KEY or [KEY, INDEX]" },
  get_sys: { single: false, list: [2, 2], usage: "[ENTITY, PROPERTY]" },
  concat: { single: false, list: [0, Infinity], usage: "[PART, ...]" },
  merge: { single: false, list: [0, Infinity], usage: "[MAPPING, ...]" },
  string_find: { single: false, list: [2, 2], usage: "[TEXT, PART]" },
  string_replace: { single: false, list: [3, 4], usage: "[TEXT, OLD, NEW] and optionally a count" },
  string_split: { single: false, list: [2, 3], usage: "[TEXT, SEPARATOR] and optionally an index" },
  string_lower: { single: true, list: [1, 1], usage: "TEXT" },
  string_upper: { single: true, list: [1, 1], usage: "TEXT" },
} as const;

export type FunctionName = keyof typeof SIGNATURES;

export interface Call {
  name: FunctionName;
  args: unknown;
}

/** The functions whose first argument is a node. */
export const NODE_FUNCTIONS: ReadonlySet<FunctionName> = new Set([
  "get_property",
  "get_attribute",
  "get_attributes_list",
  "get_attributes_dict",
] as const);

export function asCall(value: unknown): Call | undefined {
  if (!isMapping(value)) return undefined;
  let name: FunctionName | undefined;
  for (const key in value) {
    // Cloudify allows a note of the result's type beside the name.
    if (key === "type") continue;
    if (name || !Object.hasOwn(SIGNATURES, key)) return undefined;
    name = key as FunctionName;
  }
  return name && { name, args: value[name] };
}

export function argumentsOf({ args }: Call): unknown[] {
  return Array.isArray(args) ? args : [args];
}

/** What is wrong with the form of a call's arguments, if anything. */
export function misuseOf({ name, args }: Call): string | undefined {
  const { single, list, usage } = SIGNATURES[name];
  const fits = Array.isArray(args)
    ? args.length >= list[0] && args.length <= list[1]
    : asCall(args) !== undefined || (single && typeof args !== "object");
  return fits ? undefined : `${name} takes ${usage}.`;
}

export function forEachCall(value: unknown, visit: (call: Call, holder: Values) => void): void {
  if (typeof value !== "object" || value === null) return;
  const call = asCall(value);
  if (call) visit(call, value as Values);
  for (const child of Object.values(value)) forEachCall(child, visit);
}

export function hasCalls(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return asCall(value) !== undefined || Object.values(value).some(hasCalls);
}
