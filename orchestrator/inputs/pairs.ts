/** Inputs written as `key=value`, on the command line or one to a line in a file. */
import type { Definition } from "../dsl/plan.js";
import { isText, parseCollection } from "./coerce.js";

export interface Pair {
  /** `ssh.user=root` sets one key of the input `ssh`. */
  key: string;
  text: string;
  line: number;
}

const PAIR = /^\s*(?:export\s+)?([\w.-]+)\s*=(.*)$/s;

/** As in cfy, one argument can hold several pairs with semicolons between them. */
export function pairsInArgument(argument: string, isName: (key: string) => boolean): Pair[] | undefined {
  const pairs: Pair[] = [];
  for (const part of argument.split(";")) {
    const [, key, text = ""] = PAIR.exec(part) ?? [];
    const last = pairs.at(-1);
    if (key !== undefined && (!last || isName(key) || !/["'{[\n]/.test(last.text))) pairs.push({ key, text, line: 1 });
    else if (last) last.text += `;${part}`;
    else return undefined;
  }
  return pairs;
}

/** Undefined if the file does not start with a pair; `strays` are the lines that are not pairs. */
export function pairsInFile(content: string): { pairs: Pair[]; strays: number[] } | undefined {
  const pairs: Pair[] = [];
  const strays: number[] = [];
  for (const [index, line] of content.split("\n").entries()) {
    if (/^\s*(?:#|$)/.test(line)) continue;
    const [, key, text] = PAIR.exec(line) ?? [];
    if (key !== undefined && text !== undefined) pairs.push({ key, text: withoutComment(text), line: index + 1 });
    else if (pairs.length === 0) return undefined;
    else strays.push(index + 1);
  }
  return { pairs, strays };
}

/** This is not dotenv's format, which would cut `x#y` short and read the `\n` of "C:\new" as a line break. */
function withoutComment(text: string): string {
  return /^\s*("[^"]*"|'[^']*')\s*(?:#.*)?$/.exec(text)?.[1] ?? text.replace(/\s#.*/, "");
}

/** With no declared type, only what can be read back unchanged stops being text: 22 does, 1.30 and 007 do not. */
export function valueOfPair({ text }: Pair, definition: Definition): unknown {
  const trimmed = text.trim();
  const quoted = /^"([^"]*)"$|^'([^']*)'$/.exec(trimmed);
  if (quoted) return quoted[1] ?? quoted[2];
  if (isText(definition)) return /^\{\s*"?get_secret\b/.test(trimmed) ? (parseCollection(trimmed) ?? text) : text;
  if (trimmed === "") return definition.type === "list" ? [] : definition.type ? null : "";
  if (definition.type === undefined) {
    const isSwitch = definition.as_typed ? /^(?:true|false)$/ : /^(?:true|yes|on|false|no|off)$/i;
    if (isSwitch.test(trimmed)) return /^(?:true|yes|on)$/i.test(trimmed);
    if (/^(?:0|-?[1-9]\d{0,14})$/.test(trimmed)) return Number(trimmed);
  }
  return parseCollection(trimmed, definition) ?? text;
}
