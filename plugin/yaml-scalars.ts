/** Plain scalars as YAML 1.1 defines them. js-yaml's own schemas are YAML 1.2. */
import yaml from "js-yaml";

const NULL = /^(?:~|null|Null|NULL|)$/;
const TRUE = /^(?:y|yes|true|on)$/i;

/** The spellings that a reader of YAML 1.1 takes for a value. Every other plain scalar is text. */
type Dialect = Record<"bool" | "int" | "float", RegExp>;

/** Cloudify and Ansible read with PyYAML. */
const PYYAML: Dialect = {
  bool: /^(?:yes|Yes|YES|true|True|TRUE|on|On|ON|no|No|NO|false|False|FALSE|off|Off|OFF)$/,
  int: /^[-+]?(?:0b[01][01_]*|0[0-7_]*|0x[\da-fA-F][\da-fA-F_]*|[1-9][\d_]*(?::[0-5]?\d)*)$/,
  float:
    /^(?:(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]\d+)?|[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/,
};

/** kubectl also takes y, n, 0o7 and 1e3 for values, and has no base 60. */
const KUBECTL: Dialect = {
  bool: new RegExp(`^[yYnN]$|${PYYAML.bool.source}`),
  int: /^[-+]?(?:0b[01][01_]*|0o[0-7][0-7_]*|0x[\da-fA-F][\da-fA-F_]*|\d[\d_]*)$/,
  float: /^(?:[-+]?(?:\d[\d_]*(?:\.[\d_]*)?|\.\d[\d_]*)(?:[eE][-+]?\d+)?|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/,
};

function toNumber(text: string): number {
  const digits = text.replace(/^[-+]|_/g, "");
  const sign = text.startsWith("-") ? -1 : 1;
  if (/^\.inf$/i.test(digits)) return sign * Infinity;
  if (/^0[0-7]+$/.test(digits)) return sign * parseInt(digits, 8);
  // Colons make a number base 60.
  return sign * digits.split(":").reduce((sum, part) => sum * 60 + Number(part), 0) + 0;
}

function scalar(name: string, pattern: RegExp, construct: (text: string) => unknown): yaml.Type {
  return new yaml.Type(`tag:yaml.org,2002:${name}`, {
    kind: "scalar",
    resolve: (text: string | null) => pattern.test(text ?? ""),
    construct,
  });
}

/** Dates stay text, because plans are JSON. `choose` picks between what a scalar means and how it is spelt. */
export function yaml11(choose: (value: number | boolean, text: string) => unknown, dialect = PYYAML): yaml.Schema {
  return yaml.FAILSAFE_SCHEMA.extend({
    implicit: [
      scalar("null", NULL, () => null),
      scalar("bool", dialect.bool, (text) => choose(TRUE.test(text), text)),
      scalar("int", dialect.int, (text) => choose(toNumber(text), text)),
      scalar("float", dialect.float, (text) => choose(toNumber(text), text)),
      scalar("merge", /^<<$/, (text) => text),
    ],
  });
}

export const AS_TYPED = yaml11((value, text) => (String(value) === text ? value : text));
export const KUBECTL_SCHEMA = yaml11((value) => value, KUBECTL);

/** An inline manifest and a chart's values are not settings. Their own tools read them, where 0644 is a number and no is false. */
export const isForeignData = (holder: object, key: string | number): boolean =>
  key === "object" || (key === "values" && "chart" in holder);

/** Such data, from the two readings of its document. Those tools have no base 60, so 12:30 stays text. */
export function asForeignData(meant: unknown, typed: unknown): unknown {
  if (typeof meant === "number") return typeof typed === "string" && typed.includes(":") ? typed : meant;
  if (typeof meant !== "object" || typeof typed !== "object" || !meant || !typed) return meant;
  const inner = (item: unknown, key: string | number): unknown => asForeignData(item, Reflect.get(typed, key));
  if (Array.isArray(meant)) return meant.map(inner);
  return Object.fromEntries(Object.entries(meant).map(([key, item]) => [key, inner(item, key)]));
}
