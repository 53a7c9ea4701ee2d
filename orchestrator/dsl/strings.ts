/** The functions that compute from their arguments alone. They follow Python's string methods. */
import type { FunctionName } from "./calls.js";
import { LIMITS } from "./limits.js";
import { isMapping, show } from "./values.js";

type Fail = (reason: string) => never;

function text(value: unknown, fail: Fail): string {
  return typeof value === "string" ? value : fail(`it needs text, not ${kindOf(value)}`);
}

function whole(value: unknown, fail: Fail): number {
  return Number.isInteger(value) ? (value as number) : fail(`it needs a whole number, not ${kindOf(value)}`);
}

/** An argument may have come from a secret, so text is never quoted. */
function kindOf(value: unknown): string {
  return typeof value === "string" ? "text" : show(value);
}

/** Cloudify joins what Python's `str` gives. */
function spell(value: unknown): string {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (value === null) return "None";
  return typeof value === "string" ? value : JSON.stringify(value);
}

function join(parts: string[], separator: string, fail: Fail): string {
  const length = parts.reduce((sum, part) => sum + part.length + separator.length, 0);
  return length > LIMITS.characters ? fail("the result is longer than 16 MiB") : parts.join(separator);
}

function split(value: unknown, separator: unknown, fail: Fail): string[] {
  return text(value, fail).split(text(separator, fail) || fail("the text to look for is empty"));
}

export const PURE_FUNCTIONS: Partial<Record<FunctionName, (args: unknown[], fail: Fail) => unknown>> = {
  concat: (parts, fail) => join(parts.map(spell), "", fail),
  merge: (parts, fail) =>
    Object.fromEntries(
      parts.flatMap((part) =>
        isMapping(part) ? Object.entries(part) : fail(`it needs mappings, not ${kindOf(part)}`),
      ),
    ),
  string_find: ([value, part], fail) => text(value, fail).indexOf(text(part, fail)),
  string_replace: ([value, old, replacement, count = -1], fail) => {
    const parts = split(value, old, fail);
    const kept = whole(count, fail) < 0 ? [] : parts.splice((count as number) + 1);
    return [join(parts, text(replacement, fail), fail), ...kept].join(old as string);
  },
  string_split: ([value, separator, index], fail) => {
    const parts = split(value, separator, fail);
    return index === undefined ? parts : (parts.at(whole(index, fail)) ?? fail(`there is no part ${show(index)}`));
  },
  string_lower: ([value], fail) => text(value, fail).toLowerCase(),
  string_upper: ([value], fail) => text(value, fail).toUpperCase(),
};
