/**
 * YAML reads 1.10 as 1.1, 010 as 8 and no as false. Where the target is text, that alters it. So a document with such
 * a scalar is read a second time, with those left as text, and each value can be had in either reading.
 */
import { isDeepStrictEqual } from "node:util";
import { asForeignData, isForeignData } from "../../plugin/yaml-scalars.js";
import type { Definition, Values } from "./plan.js";
import { isPluginType } from "./plugin.js";
import { isMapping, mapValues } from "./values.js";

const twins = new WeakMap<object, Values>();

/** Pairs each collection of a document with its second reading. */
export function rememberAsTyped(read: unknown, typed: unknown): void {
  if (typeof read !== "object" || typeof typed !== "object" || !read || !typed || twins.has(read)) return;
  twins.set(read, typed as Values);
  for (const [key, child] of Object.entries(read)) rememberAsTyped(child, (typed as Values)[key]);
}

/** An entry of a collection, in which a scalar is a number or a boolean only if that spells the same. */
export function asTyped(holder: object, key: string | number): unknown {
  const read = (holder as Values)[key];
  const restored = restoreEntry(holder, key, twins.get(holder)?.[key]);
  return isDeepStrictEqual(read, restored) ? read : restored;
}

function restoreEntry(holder: object, key: string | number, typed: unknown): unknown {
  const read = (holder as Values)[key];
  return isMapping(read) && isForeignData(holder, key) ? asForeignData(read, typed) : restore(read, typed);
}

function restore(read: unknown, typed: unknown): unknown {
  if (typeof read === "number" || typeof read === "boolean") return typed ?? read;
  if (Array.isArray(read) && Array.isArray(typed)) return read.map((item, index) => restore(item, typed[index]));
  if (!isMapping(read) || !isMapping(typed)) return read;
  return mapValues(typed, (each, name) => (Object.hasOwn(read, name) ? restoreEntry(read, name, each) : each));
}

/** The plugin's settings take text for any number or switch, so its nodes get whatever is not declared as one as typed. */
export function takesText(hierarchy: string[], { type, item_type }: Definition = {}): boolean {
  return hierarchy.some(isPluginType) && isUntypedOrText({ type, item_type });
}

export function isUntypedOrText({ type, item_type }: Definition): boolean {
  return [type, item_type].every((each) => [undefined, "string", "textarea", "list", "dict"].includes(each));
}
