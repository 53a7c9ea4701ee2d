/** YAML as kubectl reads it: the booleans and integers of YAML 1.1 but for base 60, merges, and no timestamps. */
import yaml from "js-yaml";

const TRUE = /^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^[-+]?(?:0b[01][01_]*|0o[0-7][0-7_]*|0x[\da-fA-F][\da-fA-F_]*|\d[\d_]*)$/;

function toInteger(text: string): number {
  const digits = text.replace(/^[-+]|_/g, "");
  const size = /^0[0-7]+$/.test(digits) ? parseInt(digits, 8) : Number(digits);
  return text.startsWith("-") ? 0 - size : size;
}

function scalar(name: string, patterns: RegExp[], construct: (text: string) => unknown): yaml.Type {
  const resolve = (text: string | null): boolean => patterns.some((pattern) => pattern.test(text ?? ""));
  return new yaml.Type(`tag:yaml.org,2002:${name}`, { kind: "scalar", resolve, construct });
}

export const KUBECTL_SCHEMA = yaml.CORE_SCHEMA.extend({
  implicit: [
    scalar("bool", [TRUE, FALSE], (text) => TRUE.test(text)),
    scalar("int", [INTEGER], toInteger),
    scalar("merge", [/^<<$/], (text) => text),
  ],
});
