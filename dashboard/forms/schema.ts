import { CORE_SCHEMA, FAILSAFE_SCHEMA, Type } from "js-yaml";

const TRUE = /^(?:yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:no|No|NO|false|False|FALSE|off|Off|OFF)$/;

const scalar = (name: string, resolve: (text: string) => boolean, construct: (text: string) => unknown): Type =>
  new Type(`tag:yaml.org,2002:${name}`, { kind: "scalar", resolve, construct });

/** A scalar is a number or a boolean only if that spells the same. */
export const AS_TYPED = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar(
      "null",
      (text) => /^(?:~|null|Null|NULL)$/.test(text),
      () => null,
    ),
    scalar(
      "bool",
      (text) => text === "true" || text === "false",
      (text) => text === "true",
    ),
    scalar("float", (text) => /^-?\d/.test(text) && String(Number(text)) === text && !/[eI]/.test(text), Number),
  ],
});

/** As in an inputs file and for kubectl, 0400 is octal and `yes` is true. */
export const YAML_1_1 = CORE_SCHEMA.extend({
  implicit: [
    new Type("tag:yaml.org,2002:bool", {
      kind: "scalar",
      resolve: (text: string) => TRUE.test(text) || FALSE.test(text),
      construct: (text: string) => TRUE.test(text),
    }),
    new Type("tag:yaml.org,2002:int", {
      kind: "scalar",
      resolve: (text: string) => /^(?:[-+]?\d+|0b[01]+|0o[0-7]+|0x[\da-fA-F]+)$/.test(text),
      construct: (text: string) => (/^[-+]?0[0-7]+$/.test(text) ? parseInt(text, 8) : Number(text)),
    }),
  ],
});
