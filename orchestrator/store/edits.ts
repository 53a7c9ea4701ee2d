/** The difference between two JSON documents, as a list of edits. The order of keys is part of a document. */
import { isDeepStrictEqual } from "node:util";

type Mapping = Record<string, unknown>;

/** Sets the value at a path of keys. Without a value, it deletes the key. */
export type Edit = [path: string[], value?: unknown];

const isMapping = (value: unknown): value is Mapping =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export function editsBetween(before: unknown, after: unknown, path: string[] = []): Edit[] {
  if (before === after) return [];
  if (!isMapping(before) || !isMapping(after))
    return JSON.stringify(before) === JSON.stringify(after) ? [] : [[path, after]];
  const [old, keys] = [Object.keys(before), Object.keys(after)];
  const kept = old.filter((key) => Object.hasOwn(after, key));
  // An edit adds a key only at the end.
  if (!isDeepStrictEqual(kept, keys.slice(0, kept.length))) return [[path, after]];
  const edits = old.filter((key) => !Object.hasOwn(after, key)).map((key): Edit => [[...path, key]]);
  for (const [index, key] of keys.entries()) {
    if (index >= kept.length) edits.push([[...path, key], after[key]]);
    else if (before[key] !== after[key]) edits.push(...editsBetween(before[key], after[key], [...path, key]));
  }
  return edits;
}

/** Changes the document in place, and returns it. */
export function applyEdits<Doc>(document: Doc, edits: Edit[]): Doc {
  for (const [path, ...value] of edits) {
    const key = path.at(-1);
    if (key === undefined) {
      document = value[0] as Doc;
      continue;
    }
    const parent = path.slice(0, -1).reduce((mapping, step) => mapping[step] as Mapping, document as Mapping);
    if (value.length === 0) delete parent[key];
    // An assignment would not make a key named __proto__.
    else Object.defineProperty(parent, key, { value: value[0], enumerable: true, writable: true, configurable: true });
  }
  return document;
}
