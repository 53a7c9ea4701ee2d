/** Node labels and taints, in the forms that people write them. */
import * as z from "zod";
import type { Taint } from "./node.js";
import { scalar } from "./values.js";

const NAME = "[A-Za-z0-9](?:[\\w.-]{0,61}[A-Za-z0-9])?";
const KEY = `(?:[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?/)?${NAME}`;
const FORMS = {
  labels: { pattern: new RegExp(`^(${KEY})=(${NAME})?$`), example: "key=value" },
  taints: {
    pattern: new RegExp(`^(${KEY})(?:=(${NAME})?)?:(NoSchedule|PreferNoSchedule|NoExecute)$`),
    example: "key=value:NoSchedule, or with PreferNoSchedule or NoExecute",
  },
};
type Kind = keyof typeof FORMS;

/** A message for each item that is not a label, or not a taint. */
export function malformed(kind: Kind, items: string[]): string[] {
  const { pattern, example } = FORMS[kind];
  return items.filter((item) => !pattern.test(item)).map((item) => `"${item}" is not of the form ${example}`);
}

export function wellFormed(kind: Kind): z.core.CheckFn<string[]> {
  return ({ value, issues }) => {
    for (const message of malformed(kind, value))
      issues.push({ code: "custom", input: value, message, continue: true });
  };
}

/** It does not check the items of a string, because stored deployments may have malformed ones. */
function items(kind: Kind, join: (key: string, value: string) => string): z.ZodType<string[]> {
  const mapping = z
    .record(z.string(), scalar.nullable())
    .transform((given) => Object.entries(given).map(([key, value]) => join(key, value ?? "")));
  const split = z.string().transform((text) => text.split(/[\s,]+/).filter(Boolean));
  return z.union([split, z.union([z.array(z.string()), mapping]).check(wellFormed(kind))]);
}

const [TEXT, LIST] = [{ type: "string" }, { type: "array", items: { type: "string" } }];
const MAPPING = { type: "object", additionalProperties: { type: ["string", "number", "boolean", "null"] } };

export const labelItems = items("labels", (key, value) => `${key}=${value}`).meta({ anyOf: [MAPPING, LIST, TEXT] });
export const taintItems = items("taints", (key, value) => `${key}${value.includes(":") ? "=" : ":"}${value}`).meta({
  anyOf: [LIST, MAPPING, TEXT],
});

export function labelsIn(items: string[]): Record<string, string> {
  const matches = items.map((item) => FORMS.labels.pattern.exec(item) ?? []);
  return Object.fromEntries(matches.flatMap(([, key, value = ""]) => (key ? [[key, value]] : [])));
}

export function taintsIn(items: string[]): Taint[] {
  const matches = items.map((item) => FORMS.taints.pattern.exec(item) ?? []);
  return matches.flatMap(([, key, value, effect]) => (key && effect ? { key, ...(value && { value }), effect } : []));
}
