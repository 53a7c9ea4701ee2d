import { closest, distance } from "fastest-levenshtein";
import type { Values } from "./plan.js";

export function isMapping(value: unknown): value is Values {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Looks up a name that a user chose, which may well be `constructor`. */
export function own<T>(table: Record<string, T> | null | undefined, name: string): T | undefined {
  return table && Object.hasOwn(table, name) ? table[name] : undefined;
}

export function mapValues<A, B>(table: Record<string, A>, map: (value: A, key: string) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(table).map(([key, value]) => [key, map(value, key)]));
}

/** A value as a message shows it. Collections are not spelt out: they are long, and may hold credentials. */
export function show(value: unknown): string {
  if (Array.isArray(value)) return "a list";
  if (isMapping(value)) return "a mapping";
  const text = JSON.stringify(value) ?? "nothing";
  return text.length > 60 ? "a long text" : text;
}

/** " Did you mean x?", or nothing when no name is near. */
export function suggest(name: string, names: readonly string[]): string {
  if (names.length === 0) return "";
  const wanted = name.toLowerCase().replaceAll("-", "_");
  const nearest = closest(wanted, names);
  const match =
    distance(wanted, nearest) <= Math.max(2, Math.min(4, name.length / 3))
      ? nearest
      : names.find((known) => wanted.length > 3 && known.toLowerCase().includes(wanted));
  return match ? ` Did you mean ${match}?` : "";
}
