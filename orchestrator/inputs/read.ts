/** Reads what `-i` and `-p` are given: files, `key=value` pairs, and inline JSON or YAML. */
import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { KubewrightError } from "../../plugin/errors.js";
import { expandHome } from "../../plugin/home.js";
import { asTyped } from "../dsl/as-typed.js";
import { type Fault, throwFaults } from "../dsl/faults.js";
import type { DataType, Definition, Definitions, Values } from "../dsl/plan.js";
import { readText } from "../dsl/text.js";
import { isMapping, own, suggest } from "../dsl/values.js";
import { loadYaml, locate, tabError } from "../dsl/yaml.js";
import { mapLocalFiles } from "../workflows/local-files.js";
import { coerce, entryOf } from "./coerce.js";
import { type Pair, pairsInArgument, pairsInFile, valueOfPair } from "./pairs.js";

export { coerce };

export interface Inputs {
  values: Values;
  /** `file:line` of each value that came from a file. */
  locations: Record<string, string>;
}

export interface ReadOptions {
  /** The plan's, for inputs whose type is a data type. */
  dataTypes?: Record<string, DataType>;
  /** Passes names that have no definition, as a workflow's custom parameters need. */
  allowUnknown?: boolean;
  /** A deployment's inputs. A dotted pair keeps what lies beside its key in them. */
  stored?: Values;
  /** The text of the source `-`. */
  standardInput?: string;
  /** Gets the text of each file before it is read. */
  onFile?: (text: string, name: string) => void;
}

/** Later sources override earlier ones, input by input. Defaults and constraints are left to `preparePlan`. */
export function readInputs(sources: readonly string[], definitions: Definitions, options: ReadOptions = {}): Inputs {
  const reader = new Reader(definitions, options);
  for (const source of sources) reader.read(source);
  throwFaults(reader.faults);
  return { values: reader.values, locations: reader.locations };
}

const INLINE = "the command line";

class Reader {
  readonly values: Values = {};
  readonly locations: Record<string, string> = {};
  readonly faults: Fault[] = [];

  constructor(
    private readonly definitions: Definitions,
    private readonly options: ReadOptions,
  ) {}

  read(source: string): void {
    const { standardInput } = this.options;
    if (source === "-" && standardInput !== undefined) return this.readFile(standardInput, "stdin", process.cwd());
    const path = resolve(expandHome(source));
    // A pipe, as from `-i <(...)`, has no folder of its own.
    const folder = /^\/(?:dev|proc)\/(?!shm\/)/.test(path) ? process.cwd() : dirname(path);
    if (existsSync(path)) return this.readFile(readText(path, source), source, folder);
    const pairs = pairsInArgument(source, (key) => own(this.definitions, this.pathOf(key)[0]!) !== undefined);
    if (pairs) return pairs.forEach((pair) => this.setPair(pair, process.cwd(), undefined));
    if (/^\s*\{|:\s/.test(source)) return this.readYaml(source, INLINE, process.cwd());
    throw new KubewrightError({
      code: "inputs-not-found",
      message: `There is no file ${source}.`,
      advice: "Give the path of an inputs file, a key=value pair, or JSON in braces.",
    });
  }

  private readFile(text: string, name: string, folder: string): void {
    this.options.onFile?.(text, name);
    const listed = pairsInFile(text);
    if (!listed) return this.readYaml(text, name, folder);
    for (const line of listed.strays) {
      this.complain(`${name}:${line}`, "The file has key=value lines, and this is not one. Use one form throughout.");
    }
    const seen = new Map<string, string>();
    for (const pair of listed.pairs) {
      const location = `${name}:${pair.line}`;
      const first = seen.get(pair.key);
      if (first) this.duplicate(pair.key, first, location);
      seen.set(pair.key, location);
      this.setPair(pair, folder, location);
    }
  }

  private readYaml(text: string, name: string, folder: string): void {
    // js-yaml lets some tabs pass, and then reads an indented key as one of the top level.
    const tabbed = /^\s*\{|[|>][-+]?\s*$/m.test(text)
      ? -1
      : text.split("\n").findIndex((line) => /^ *\t\s*[^\s#]/.test(line));
    if (tabbed !== -1) throw tabError(`${name}:${tabbed + 1}`);
    const { value, duplicates } = loadYaml(text, name);
    for (const { key, first, second } of duplicates) this.duplicate(key, first, second);
    if (value === null) return;
    if (!isMapping(value)) {
      return this.complain(
        locate(value) ?? `${name}:1`,
        "Write each input as name: value, with a space after the colon.",
      );
    }
    for (const key of Object.keys(value)) {
      const definition = own(this.definitions, key) ?? {};
      this.checkVersions(value, key, definition);
      this.set([key], entryOf(value, key, definition), folder, name === INLINE ? undefined : locate(value, key));
    }
  }

  /** Where nothing says whether a version is text or a number, a lost zero is not passed over in silence. */
  private checkVersions(holder: object, key: string, definition: Definition): void {
    const value = (holder as Values)[key];
    if (definition.as_typed) return;
    if (typeof value === "object" && value !== null) {
      for (const inner of Object.keys(value)) this.checkVersions(value, inner, this.property(definition, inner));
      return;
    }
    const written = String(asTyped(holder, key));
    if (typeof value !== "number" || definition.type || !/version/.test(key) || !/^\d+\.\d+0$/.test(written)) return;
    const fix = `${key}: "${written}"`;
    this.complain(locate(holder, key), `YAML reads ${written} as the number ${value}. Put it in quotes: ${fix}`);
  }

  private property({ type = "", as_typed }: Definition, key: string): Definition {
    return own(own(this.options.dataTypes, type)?.properties, key) ?? { as_typed };
  }

  private pathOf(key: string): string[] {
    return own(this.definitions, key) ? [key] : key.split(".");
  }

  private setPair(pair: Pair, folder: string, location: string | undefined): void {
    const path = this.pathOf(pair.key);
    const top = own(this.definitions, path[0]!) ?? {};
    const definition = path.slice(1).reduce((outer, key) => this.property(outer, key), top);
    this.set(path, valueOfPair(pair, definition), folder, location);
  }

  private set(path: string[], given: unknown, folder: string, location: string | undefined): void {
    const name = path[0]!;
    if ((!own(this.definitions, name) && !this.options.allowUnknown) || path.includes("__proto__")) {
      const hint = suggest(name, Object.keys(this.definitions)) || " Remove it.";
      this.faults.push({ code: "unknown-input", input: name, location, message: `There is no input ${name}.${hint}` });
      return;
    }
    const nested = path.reduceRight<unknown>((inner, key) => ({ [key]: inner }), given) as Values;
    const typed = coerce(nested, this.definitions, this.options.dataTypes);
    // Paths become absolute, because operations run later and from other folders.
    const settled = mapLocalFiles(typed, (file) => resolve(folder, expandHome(file)));
    this.values[name] = (overlay({ ...this.options.stored, ...this.values }, settled, path) as Values)[name];
    if (location) this.locations[name] = location;
    else if (path.length === 1) delete this.locations[name];
  }

  private duplicate(key: string, first: string, second: string): void {
    this.complain(second, `${key} is given twice; the first is at ${first}. Remove one.`);
  }

  private complain(location: string | undefined, message: string): void {
    this.faults.push({ code: "invalid-input", location, message });
  }
}

/** Replaces what lies at the path, and keeps what lies beside it. */
function overlay(base: unknown, change: unknown, [key, ...rest]: string[]): unknown {
  if (key === undefined || !isMapping(base) || !isMapping(change)) return change;
  return { ...base, [key]: overlay(own(base, key), change[key], rest) };
}
