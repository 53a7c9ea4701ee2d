/** Loads YAML, and remembers where each entry of each mapping and list was written. */
import yaml from "js-yaml";
import { KubewrightError } from "../../plugin/errors.js";
import { rememberAsTyped } from "./as-typed.js";
import { LIMITS } from "./limits.js";
import { AS_TYPED, yaml11 } from "../../plugin/yaml-scalars.js";

interface Source {
  name: string;
  text: string;
}

/** A node as the parser met it. `start` may lie before blanks and comments. */
interface Span {
  start: number;
  end: number;
  value: unknown;
  children: Span[];
}

interface Origin {
  source: Source;
  start: number;
  /** By key, or by index. */
  entries: Map<string, Span>;
}

export interface Loaded {
  value: unknown;
  /** Keys given twice in a mapping. The later one is in `value`. */
  duplicates: { key: string; first: string; second: string }[];
}

const origins = new WeakMap<object, Origin>();

export function loadYaml(text: string, name: string): Loaded {
  // The parser drops a byte order mark too, which would shift every position.
  const source = { name, text: text.replace(/^\uFEFF/, "") };
  const duplicates: Loaded["duplicates"] = [];
  const open: Span[] = [];
  const listener = (event: string, state: yaml.State): void => {
    if (event === "open") {
      // A block collection can take two levels of the parser for one of the document.
      if (open.length > 2 * LIMITS.depth) throw tooDeep(fileAndLine(source, state.position));
      open.push({ start: state.position, end: 0, value: null, children: [] });
      return;
    }
    const span = open.pop()!;
    span.end = state.position;
    span.value = state.result;
    open.at(-1)?.children.push(span);
    record(span, source, duplicates);
    span.children = [];
  };
  let altersText = false;
  const schema = yaml11((meaning, written) => {
    altersText ||= String(meaning) !== written;
    return meaning;
  });
  let value: unknown;
  try {
    const documents = yaml.loadAll(source.text, null, { schema, json: true, listener });
    const filled = documents.filter((document) => document !== null);
    if (filled.length > 1) {
      throw new KubewrightError({
        code: "invalid-yaml",
        message: `${locate(filled[1]) ?? name}: a second YAML document starts here.`,
        advice: "Remove the --- line between the two.",
      });
    }
    value = filled[0] ?? null;
  } catch (error) {
    throw error instanceof yaml.YAMLException ? syntaxError(error, source) : error;
  }
  checkSize(value, name);
  if (altersText) {
    const typed = yaml.loadAll(source.text, null, { schema: AS_TYPED, json: true });
    rememberAsTyped(
      value,
      typed.find((document) => document !== null),
    );
  }
  return { value, duplicates };
}

/** `file:line` of an entry of a loaded mapping or list, or of the collection itself. */
export function locate(collection: unknown, key?: string | number): string | undefined {
  const origin = typeof collection === "object" && collection ? origins.get(collection) : undefined;
  if (!origin) return undefined;
  const entry = key === undefined ? undefined : origin.entries.get(String(key));
  return fileAndLine(origin.source, entry?.start ?? origin.start);
}

function record({ value, children, start }: Span, source: Source, duplicates: Loaded["duplicates"]): void {
  if (typeof value !== "object" || value === null || origins.has(value)) return;
  const entries: Origin["entries"] = new Map();
  // An alias inside its own anchor closes first, and has no children.
  if (children.length > 0 || Object.keys(value).length === 0) origins.set(value, { source, start, entries });
  if (Array.isArray(value)) {
    children.forEach((child, index) => entries.set(String(index), child));
    return;
  }
  for (let index = 0; index < children.length; index++) {
    const key = children[index]!;
    const next = children[index + 1];
    // In `{a, b}` the keys have no value nodes.
    const hasValue = next !== undefined && source.text.slice(key.end, next.start).includes(":");
    if (hasValue) index++;
    if (typeof key.value === "object") continue;
    const name = `${key.value as string}`;
    if (name === "__proto__") {
      throw new KubewrightError({
        code: "invalid-yaml",
        message: `${fileAndLine(source, key.start)}: __proto__ cannot be a key.`,
        advice: "Rename it.",
      });
    }
    const earlier = entries.get(name);
    if (earlier && name !== "<<" && duplicates.length < 100) {
      duplicates.push({ key: name, first: fileAndLine(source, earlier.start), second: fileAndLine(source, key.start) });
    }
    entries.set(name, key);
  }
}

function skipBlanks(text: string, position: number): number {
  const blanks = /\s+|#.*/y;
  blanks.lastIndex = position;
  while (blanks.test(text)) position = blanks.lastIndex;
  return position;
}

function fileAndLine({ name, text }: Source, position: number): string {
  const end = skipBlanks(text, position);
  let line = 1;
  for (let at = text.indexOf("\n"); at !== -1 && at < end; at = text.indexOf("\n", at + 1)) line++;
  return `${name}:${line}`;
}

/** What comes along from web pages and chats. The parser stumbles over it only later, or with words of its own. */
const PASTED: [pattern: RegExp, cause: string, advice: string][] = [
  [/\0/, "the line has NUL bytes, as UTF-16 without a byte order mark does", "Save the file as UTF-8."],
  [/^\s*```/, "the line is a Markdown code fence", "Remove it, and the one that closes it."],
  [/^\s*\/\//, "the line is a // comment", "Remove it, or start it with #."],
  [/^(?:[ -]*|[^#]*: *)\u00a0/, "the line has a no-break space, which looks like a space", "Type the spaces anew."],
];

function syntaxError(error: yaml.YAMLException, { name, text }: Source): KubewrightError {
  const lines = text.split("\n");
  const line = Math.min((error.mark as yaml.Mark | undefined)?.line ?? 0, lines.length - 1);
  if (/maxDepth/.test(error.reason)) return tooDeep(`${name}:${line + 1}`);
  // The parser may notice a tab only on the line after it.
  const tabbed = [line, line - 1].find((index) => /^ *\t\s*[^\s#]/.test(lines[index] ?? ""));
  if (tabbed !== undefined) return tabError(`${name}:${tabbed + 1}`);
  for (const [pattern, cause, advice] of PASTED) {
    // Further up, it is more likely to be part of a text.
    const index = lines.findIndex((each, at) => at >= line - 3 && at <= line && pattern.test(each));
    if (index >= 0)
      return new KubewrightError({ code: "invalid-yaml", message: `${name}:${index + 1}: ${cause}.`, advice });
  }
  return new KubewrightError({
    code: "invalid-yaml",
    message: `${name}:${line + 1}: ${error.reason}.`,
    advice:
      "Check the indentation and the brackets there, and put quotes around a value that has : # [ { * or & in it.",
  });
}

export function tabError(where: string): KubewrightError {
  return new KubewrightError({
    code: "invalid-yaml",
    message: `${where}: the line is indented with a tab, which YAML does not allow.`,
    advice: "Replace the tab with spaces.",
  });
}

function tooDeep(where: string): KubewrightError {
  return new KubewrightError({
    code: "limit-exceeded",
    message: `${where}: values are nested more than ${LIMITS.depth} deep.`,
    advice: "Flatten them. In YAML, also check that no alias is used inside its own anchor.",
  });
}

/** Walks the value as if its aliases were copies, and gives up at the limit, so a bomb costs no more than that. */
export function checkSize(
  root: unknown,
  name: string,
  {
    advice = "Look for aliases that repeat other aliases.",
    mostValues = LIMITS.values,
  }: { advice?: string; mostValues?: number } = {},
): void {
  let values = 0;
  let characters = 0;
  const visit = (value: unknown, parent: unknown, depth: number): void => {
    if (typeof value === "string") characters += value.length;
    if (++values > mostValues || characters > LIMITS.characters) {
      throw new KubewrightError({
        code: "limit-exceeded",
        message: `${locate(parent) ?? name}: this expands to more than ${mostValues} values or 16 MiB of text.`,
        advice,
      });
    }
    if (typeof value !== "object" || value === null) return;
    if (depth >= LIMITS.depth) throw tooDeep(locate(value) ?? name);
    if (!Array.isArray(value)) for (const key in value) characters += key.length;
    for (const child of Object.values(value)) visit(child, value, depth + 1);
  };
  visit(root, undefined, 0);
}
