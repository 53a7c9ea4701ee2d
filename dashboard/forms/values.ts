/** Between the text in a form's controls and the typed values that the API takes. */
import { dump, load, YAMLException } from "js-yaml";
import { AS_TYPED, asForeignData, isForeignData, yaml11 } from "../../plugin/yaml-scalars.js";
import type { Values } from "../api/resources.js";
import { controlFor, isCall, isMapping, Unparsed, type Schema } from "./schema.js";

/** By the dotted path of a field. */
export type Errors = Record<string, string>;

const AS_MEANT = yaml11((meaning) => meaning);
const PRIVATE_KEY = /PRIVATE KEY-----|PuTTY-User-Key-File/;

export function isSame(a: unknown, b: unknown): boolean {
  return JSON.stringify(a ?? null) === JSON.stringify(b ?? null);
}

export function toYaml(value: unknown, flowLevel = -1): string {
  if (value === undefined) return "";
  if (value instanceof Unparsed) return value.text;
  return dump(JSON.parse(JSON.stringify(value)), { lineWidth: -1, flowLevel }).trimEnd();
}

function withForeignData(typed: unknown, meant: unknown): unknown {
  if (typeof typed !== "object" || typed === null) return typed;
  const other = (key: string | number): unknown => (meant as Values | undefined)?.[key];
  if (Array.isArray(typed)) return typed.map((item, index) => withForeignData(item, other(index)));
  const entries = Object.entries(typed).map(([key, item]: [string, unknown]) => [
    key,
    isForeignData(typed, key) && isMapping(item) ? asForeignData(other(key), item) : withForeignData(item, other(key)),
  ]);
  return Object.fromEntries(entries);
}

/** Text means what it would in an inputs file, except that a lone 1.30 stays a version. */
function choose(schema: Schema | undefined, typed: unknown, meant: unknown): unknown {
  if (typeof meant === "boolean" && schema && controlFor(schema, meant).kind === "flag") return meant;
  return schema?.["x-as-typed"] || typeof meant !== "object" ? withForeignData(typed, meant) : meant;
}

function bothReadings(text: string): [typed: unknown, meant: unknown] | Unparsed {
  try {
    const readings = [load(text, { schema: AS_TYPED }), load(text, { schema: AS_MEANT, json: true })] as const;
    // Aliases can make a short text huge or circular.
    let count = 0;
    JSON.stringify(readings[0], (_, value: unknown) => {
      if (++count > 200_000) throw new RangeError();
      return value;
    });
    return [...readings];
  } catch (error) {
    if (!(error instanceof YAMLException)) return new Unparsed(text, "This YAML is too large, or refers to itself.");
    const hint = error.reason.includes("duplicated")
      ? "A key is given twice."
      : "Check its brackets, quotes and indentation.";
    return new Unparsed(text, `This is not valid YAML${error.mark ? ` at line ${error.mark.line + 1}` : ""}. ${hint}`);
  }
}

export function readYaml(text: string, schema: Schema): unknown {
  const readings = bothReadings(text);
  if (readings instanceof Unparsed) return readings;
  const value = choose(schema, ...readings) ?? undefined;
  // YAML would join the lines of a plain scalar.
  return typeof value === "string" && text.trim().includes("\n") && !/^\s*["'|>]/.test(text) ? text.trim() : value;
}

/** A whole inputs file. */
export function readDocument(text: string, { properties = {} }: Schema): Values | Unparsed {
  const readings = bothReadings(text);
  if (readings instanceof Unparsed) return readings;
  const [typed, meant] = [readings[0] ?? {}, (readings[1] ?? {}) as Values];
  if (!isMapping(typed)) return new Unparsed(text, "Write each input as name: value, with a space after the colon.");
  const unknown = Object.keys(typed).filter((name) => !Object.hasOwn(properties, name));
  if (unknown.length > 0) return new Unparsed(text, `There is no input ${unknown.join(", ")}.`);
  return Object.fromEntries(
    Object.keys(typed).map((name) => [name, choose(properties[name], typed[name], meant[name])]),
  );
}

export function toText(value: unknown): string {
  return typeof value === "string" ? value : value === null ? "" : toYaml(value, 0);
}

/** For a text or number control. What is no number stays text, for `check` to report. */
export function readText(text: string, isNumber: boolean): unknown {
  const trimmed = text.trim();
  if (trimmed === "") return undefined;
  const call = trimmed.startsWith("{") && readYaml(trimmed, { "x-as-typed": true });
  if (isCall(call)) return call;
  if (isNumber && /^[+-]?(\d+\.?\d*|\.\d+)$/.test(trimmed)) return Number(trimmed);
  // Descriptions tell the reader of an inputs file to quote a version.
  return trimmed.includes("\n") ? text : trimmed.replace(/^"([\d.]+)"$/, "$1");
}

/** Leaves out the rows that were added and never filled in. */
export function tidy(value: unknown, schema: Schema): unknown {
  const { kind, form } = controlFor(schema, value);
  if (kind === "list" && Array.isArray(value)) {
    return value
      .map((item) => tidy(item, form.items ?? {}))
      .filter((item) => ![null, "", {}].some((blank) => isSame(item, blank)));
  }
  if ((kind !== "object" && kind !== "map") || !isMapping(value)) return value;
  const schemaAt = (key: string) =>
    (kind === "map" ? (form.additionalProperties as Schema) : form.properties?.[key]) ?? {};
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, tidy(each, schemaAt(key))]));
}

function faultOf(value: unknown, schema: Schema, path: string): string | undefined {
  if (value instanceof Unparsed) return value.error;
  // Elsewhere, as in a file's content, the server stores a key encrypted.
  if (/^ssh\b|_hosts$|_(file|secret)$/.test(path) && PRIVATE_KEY.test(JSON.stringify(value))) {
    return "A private key does not belong here. Store it as a secret, and choose that in key_secret.";
  }
  const { kind, form } = controlFor(schema, value);
  if (kind !== "number" || isCall(value)) return undefined;
  const { type, minimum = -Infinity, maximum = Infinity } = form;
  if (type === "integer" && !Number.isInteger(value)) return "Enter a whole number.";
  if (typeof value !== "number") return "Enter a number.";
  if (value < minimum) return `Enter ${minimum} or more.`;
  return value > maximum ? `Enter ${maximum} or less.` : undefined;
}

/** What can be told without the server. Within a list or a map, a fault belongs to that field as a whole. */
export function check(values: Values, { properties = {}, required = [] }: Schema, prefix = ""): Errors {
  const errors: Errors = {};
  for (const [name, schema] of Object.entries(properties)) {
    const [value, path] = [values[name], prefix + name];
    const { kind, form } = controlFor(schema, value);
    if (value === undefined || value === null || isSame(value, [])) {
      if (required.includes(name)) errors[path] = "A value is required.";
    } else if (kind === "object") Object.assign(errors, check(value as Values, form, `${path}.`));
    else {
      const fault = faultOf(value, schema, path) ?? unparsedIn(value)?.error;
      if (fault) errors[path] = fault;
    }
  }
  return errors;
}

/** The server stops at the first stage of its checks that fails, so it may not have come to these. */
export function unlisted(values: Values, { properties = {} }: Schema): Errors {
  const faults = Object.entries(properties).flatMap(([name, { enum: options }]) => {
    const value = values[name];
    const isListed = !options || value === undefined || isCall(value) || options.includes(value);
    return isListed ? [] : [[name, `Choose one of ${options.map(toText).join(", ")}.`] as const];
  });
  return Object.fromEntries(faults);
}

function unparsedIn(value: unknown): Unparsed | undefined {
  if (value instanceof Unparsed) return value;
  return typeof value === "object" && value !== null ? Object.values(value).map(unparsedIn).find(Boolean) : undefined;
}

/** The path of the field that shows what the server calls `input`, such as `ssh.key_file` or `master_hosts.1`. */
export function fieldOf(input: string, schema: Schema, values: Values): string | undefined {
  const [name = "", ...rest] = input.split(/[.[]/);
  if (!Object.hasOwn(schema.properties ?? {}, name)) return undefined;
  const { kind, form } = controlFor(schema.properties?.[name] ?? {}, values[name]);
  const inner = kind === "object" && fieldOf(rest.join("."), form, (values[name] ?? {}) as Values);
  return inner ? `${name}.${inner}` : name;
}

const CREDENTIALS = [
  /(password|passwd|passphrase|token|key|client[_-]?secret|content|command|stringData|\bdata)\\?"?:/i,
  // An entry of a container's `env`.
  /"name":"[^"]*(password|passwd|passphrase|token|key|secret)"/i,
  // A URL with a login, or with a token in its query.
  /:\/\/[^\s/"]*@|[?&][\w.-]{0,64}(token|password|secret|signature|sig|key)=/i,
];

/** Whether a value may be written to the browser's storage. */
export function isStorable(name: string, value: unknown): boolean {
  const text = JSON.stringify({ [name]: value });
  return !PRIVATE_KEY.test(text) && !CREDENTIALS.some((form) => form.test(text)) && !unparsedIn(value);
}
