/** Plain scalars as YAML 1.1 defines them and PyYAML reads them. js-yaml's own schemas are YAML 1.2. */
import yaml from "js-yaml";

const NULL = /^(?:~|null|Null|NULL|)$/;
const TRUE = /^(?:yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^[-+]?(?:0b[01][01_]*|0[0-7_]*|0x[\da-fA-F][\da-fA-F_]*|[1-9][\d_]*(?::[0-5]?\d)*)$/;
const FLOAT =
  /^(?:(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]\d+)?|[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/;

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

/** Dates stay text, because plans are JSON. */
export const YAML_1_1 = yaml.FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar("null", NULL, () => null),
    scalar("bool", new RegExp(`${TRUE.source}|${FALSE.source}`), (text) => TRUE.test(text)),
    scalar("int", INTEGER, toNumber),
    scalar("float", FLOAT, toNumber),
    scalar("merge", /^<<$/, (text) => text),
  ],
});
