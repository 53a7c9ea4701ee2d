import { isDeepStrictEqual } from "node:util";
import { runInNewContext } from "node:vm";
import type { Values } from "./plan.js";
import { isMapping, own } from "./values.js";

interface Rule {
  accepts: (argument: unknown) => boolean;
  holds: (value: unknown, argument: never) => boolean;
  demand: string;
}

type Ordered = number | string;

const isOrdered = (value: unknown): boolean => typeof value === "number" || typeof value === "string";

function comparison(demand: string, holds: (value: Ordered, bound: Ordered) => boolean): Rule {
  return {
    accepts: isOrdered,
    holds: (value, bound: Ordered) => typeof value === typeof bound && holds(value as Ordered, bound),
    demand,
  };
}

function length(demand: string, holds: (length: number, bound: number) => boolean): Rule {
  const measure = (value: unknown): number => {
    if (typeof value === "string") return [...value].length;
    return Array.isArray(value) || isMapping(value) ? Object.keys(value).length : NaN;
  };
  return { accepts: Number.isInteger, holds: (value, bound: number) => holds(measure(value), bound), demand };
}

/** Python's `re.match`: anchored at the start only. Its named groups, anchors and leading flags are translated. */
export function compilePattern(pattern: unknown): RegExp | undefined {
  if (typeof pattern !== "string") return undefined;
  const [, flags = "", body = pattern] = /^\(\?([ims]+)\)(.*)$/s.exec(pattern) ?? [];
  const spellings: Record<string, string> = { "\\A": "^", "\\Z": "$", "(?P<": "(?<" };
  const source = body.replace(/\\.|\(\?P</g, (token) => spellings[token] ?? token);
  try {
    return new RegExp(source, `${flags}y`);
  } catch {
    return undefined;
  }
}

/** A blueprint's pattern can backtrack for ever, and a time limit on a script is the only way to stop a match. */
function matches(value: unknown, pattern: string): boolean {
  if (typeof value !== "string") return false;
  try {
    return runInNewContext("regex.test(value)", { regex: compilePattern(pattern), value }, { timeout: 2000 }) === true;
  } catch {
    return false;
  }
}

const RULES: Record<string, Rule> = {
  equal: { accepts: () => true, holds: isDeepStrictEqual, demand: "be" },
  greater_than: comparison("be greater than", (value, bound) => value > bound),
  greater_or_equal: comparison("be at least", (value, bound) => value >= bound),
  less_than: comparison("be less than", (value, bound) => value < bound),
  less_or_equal: comparison("be at most", (value, bound) => value <= bound),
  in_range: {
    accepts: (range) => Array.isArray(range) && range.length === 2 && range.every(isOrdered),
    holds: (value, [low, high]: [number, number]) =>
      typeof value === typeof low && (value as number) >= low && (value as number) <= high,
    demand: "be in the range",
  },
  valid_values: {
    accepts: Array.isArray,
    holds: (value, valid: unknown[]) => valid.some((each) => isDeepStrictEqual(each, value)),
    demand: "be one of",
  },
  length: length("have the length", (actual, bound) => actual === bound),
  min_length: length("have a length of at least", (actual, bound) => actual >= bound),
  max_length: length("have a length of at most", (actual, bound) => actual <= bound),
  pattern: { accepts: (pattern) => compilePattern(pattern) !== undefined, holds: matches, demand: "match" },
};

/** These select among a Cloudify Manager's resources. */
export const MANAGER_CONSTRAINTS = ["filter_id", "labels", "tenants", "name_pattern", "deployment_id"];

const NOTES = ["description", "error_message"];

/** What is wrong with the constraint itself, if anything. */
export function constraintFault(constraint: Values): string | undefined {
  for (const [name, argument] of Object.entries(constraint)) {
    if (MANAGER_CONSTRAINTS.includes(name) || NOTES.includes(name)) continue;
    const rule = own(RULES, name);
    if (!rule) return `There is no constraint ${name}. Use one of ${Object.keys(RULES).join(", ")}.`;
    if (!rule.accepts(argument)) return `The constraint ${name} cannot take ${JSON.stringify(argument)}.`;
  }
  return undefined;
}

/** The demands that the value does not meet, each to follow "must". */
export function unmetConstraints(value: unknown, constraints: readonly Values[]): string[] {
  return constraints.flatMap(Object.entries<unknown>).flatMap(([name, argument]) => {
    const rule = own(RULES, name);
    if (!rule?.accepts(argument) || rule.holds(value, argument as never)) return [];
    return [`${rule.demand} ${name === "pattern" ? String(argument) : JSON.stringify(argument)}`];
  });
}
