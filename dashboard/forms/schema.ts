import { CORE_SCHEMA, Type } from "js-yaml";

const TRUE = /^(?:yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:no|No|NO|false|False|FALSE|off|Off|OFF)$/;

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
