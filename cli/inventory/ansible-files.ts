/** Reads Ansible's inventories, INI and YAML, and the group_vars and host_vars beside them. */
import yaml from "js-yaml";
import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { readText } from "../../orchestrator/dsl/text.js";
import { isMapping } from "../../plugin/settings/kubeadm-documents.js";
import { AS_TYPED } from "../../plugin/yaml-scalars.js";
import { badInventory, mappingOr, type Values } from "./inventory.js";

const MAX_HOSTS = 5000;

/** Stands for a value that Ansible Vault has encrypted. */
export const ENCRYPTED = Symbol("encrypted");

const SCHEMA = AS_TYPED.extend([
  new yaml.Type("!vault", { kind: "scalar", construct: () => ENCRYPTED }),
  new yaml.Type("!unsafe", { kind: "scalar" }),
]);

/** As in Ansible, the last of two equal keys wins. The message leaves out js-yaml's excerpt, which may show a password. */
export function loadDocument(text: string, name: string): unknown {
  try {
    return yaml.load(text, { schema: SCHEMA, json: true });
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw error;
    const line = (error.mark as yaml.Mark | undefined)?.line ?? 0;
    throw badInventory(`${name}:${line + 1}: ${error.reason.replace(/ (?:".*"|!<.*>)/, "")}.`, "Correct the file.");
  }
}

interface Group {
  hosts: Set<string>;
  children: Set<string>;
  vars: Values;
}

export class Groups {
  readonly groups = new Map<string, Group>();
  /** Each host's own variables, in the order of the file. */
  readonly hosts = new Map<string, Values>();

  group(name: string): Group {
    if (!this.groups.has(name)) this.groups.set(name, { hosts: new Set(), children: new Set(), vars: {} });
    return this.groups.get(name)!;
  }

  /** The pattern may have ranges, as in node[01:20], and a port. */
  addHosts(group: string, pattern: string, vars: Values, where: string): void {
    const [, names = pattern, port] = /^((?:[^:[\]]|\[[^\]]*\])+):(\d+)$/.exec(pattern) ?? [];
    for (const name of expand(
      names.replace(/^\[([\da-f]*:[\da-f]*:[\da-f:]*)\]$/i, (all, v6: string) => (port ? v6 : all)),
      where,
    )) {
      this.group(group).hosts.add(name);
      this.hosts.set(name, { ...this.hosts.get(name), ...(port && { ansible_port: Number(port) }), ...vars });
      if (this.hosts.size > MAX_HOSTS) throw tooMany(where);
    }
  }

  /** The hosts of these groups and of all groups below them. */
  hostsOf(names: string[]): string[] {
    const reached = new Set(names);
    for (const name of reached) for (const child of this.groups.get(name)?.children ?? []) reached.add(child);
    if (reached.has("all")) return [...this.hosts.keys()];
    return [...new Set([...reached].flatMap((name) => [...(this.groups.get(name)?.hosts ?? [])]))];
  }

  /** The groups in the order in which Ansible applies their variables: by depth, then by priority, then by name. */
  inOrder(): string[] {
    const depths = new Map([...this.groups.keys(), "all"].map((name) => [name, name === "all" ? 0 : 1]));
    for (let round = 0, deepened = true; deepened; round++) {
      if (round > depths.size) throw badInventory("A group is among its own children.", "Remove it from them.");
      deepened = false;
      for (const [name, { children }] of this.groups) {
        for (const child of [...children].filter((each) => depths.get(each)! <= depths.get(name)!)) {
          depths.set(child, depths.get(name)! + 1);
          deepened = true;
        }
      }
    }
    const priority = (name: string): number => Number(this.groups.get(name)?.vars.ansible_group_priority ?? 1);
    return [...depths.keys()].sort(
      (a, b) => depths.get(a)! - depths.get(b)! || priority(a) - priority(b) || (a < b ? -1 : 1),
    );
  }
}

const tooMany = (where: string): Error =>
  badInventory(`${where}: there are more than the limit of ${MAX_HOSTS} hosts.`, "Check the ranges.");

function expand(pattern: string, where: string): string[] {
  const [, head, from = "", to = "", step = "1", tail = ""] =
    /^([^[]*)\[(\w*):(\w+)(?::(\d+))?\](.*)$/.exec(pattern) ?? [];
  if (head === undefined) return [pattern];
  const isLetters = /^[a-z]$/i.test(from) && /^[a-z]$/i.test(to);
  const [first = NaN, last = NaN] = [from, to].map((end) => (isLetters ? end.charCodeAt(0) : Number(end)));
  const length = Math.floor((last - first) / Number(step)) + 1;
  if (!(length > 0) || length === Infinity)
    throw badInventory(`${where}: ${pattern} has no valid range.`, "Write it as in node[1:3].");
  const tails = expand(tail, where);
  if (length * tails.length > MAX_HOSTS) throw tooMany(where);
  return Array.from({ length }, (_, index) => first + index * Number(step))
    .map((each) =>
      isLetters ? String.fromCharCode(each) : String(each).padStart(from.startsWith("0") ? from.length : 0, "0"),
    )
    .flatMap((middle) => tails.map((rest) => head + middle + rest));
}

export const SECTION = /^\[([^\s:\]]+)(?::(\w+))?\]\s*(?:[#;].*)?$/;
const QUOTED = /\\(.)|"((?:\\.|[^"\\])*)"|'([^']*)'/g;

/** Splits a line as a shell does, up to a comment. It returns nothing if a quote is not closed. */
function shellWords(line: string): string[] | undefined {
  const word = new RegExp(`\\s*((?:[^\\s"'#\\\\]|${QUOTED.source})+)`, "gy");
  const found = [...line.matchAll(word)];
  if (!/^\s*(#|$)/.test(line.slice(found.reduce((length, [all]) => length + all.length, 0)))) return undefined;
  const unquote = (_: string, escaped?: string, double?: string, single?: string): string =>
    escaped ?? single ?? double!.replace(/\\(["\\])/g, "$1");
  return found.map(([, text = ""]) => text.replace(QUOTED, unquote));
}

/** Ansible reads a value as a Python literal if it is one. Its lists, mappings and strings are also YAML. */
function literal(text: string): unknown {
  if (text.includes("{{") || !/^[[{"']/.test(text)) return text;
  try {
    return yaml.load(text, { schema: AS_TYPED });
  } catch {
    return text;
  }
}

export function readIni(text: string, name: string): Groups {
  const inventory = new Groups();
  let [group, part] = ["ungrouped", "hosts"];
  for (const [index, line] of text
    .split("\n")
    .map((each) => each.trim())
    .entries()) {
    const where = `${name}:${index + 1}`;
    const refuse = (expected: string): never => {
      throw badInventory(`${where}: this is not a line of an Ansible inventory.`, `Write ${expected}.`);
    };
    const assignment = (word: string): [string, unknown] => {
      const [, key, value = ""] = /^(\w+)\s*=\s*(.*)$/.exec(word) ?? [];
      return key
        ? [key, literal(value)]
        : refuse("variables as name=value, with quotes around a value that has spaces");
    };
    if (/^([#;]|$)/.test(line)) continue;
    const section = SECTION.exec(line);
    if (section) {
      [group, part] = [section[1]!, section[2] ?? "hosts"];
      if (!["hosts", "vars", "children"].includes(part)) refuse("[GROUP], [GROUP:vars] or [GROUP:children]");
      inventory.group(group);
    } else if (part === "vars") {
      Object.assign(
        inventory.group(group).vars,
        Object.fromEntries([assignment(line.replace(/^([^"']*?)\s+#.*/, "$1"))]),
      );
    } else {
      const [first = "", ...rest] = shellWords(line) ?? refuse("both quotes of each pair");
      if (!/^[\w.:[\]%@-]+$/.test(first) || /^\[[^:]*$|:$/.test(first)) refuse("[GROUP], or a host and its variables");
      if (part === "hosts") inventory.addHosts(group, first, Object.fromEntries(rest.map(assignment)), where);
      else if (rest.length > 0) refuse("one group on each line");
      else {
        inventory.group(group).children.add(first);
        inventory.group(first);
      }
    }
  }
  return inventory;
}

export function readYamlGroups(document: Values, name: string): Groups {
  const inventory = new Groups();
  const pending = Object.entries(document);
  for (const [group, body] of pending) {
    // YAML aliases can nest groups without end.
    if (pending.length > MAX_HOSTS)
      throw badInventory(`${name} has more than ${MAX_HOSTS} groups.`, "Check its aliases.");
    const [hosts, children, vars] = ["hosts", "children", "vars"].map((key): Values => {
      const value = mappingOr(body)[key] ?? {};
      if (typeof value === "string") return { [value]: null };
      if (isMapping(value)) return value;
      throw badInventory(
        `${name}: ${key} of the group ${group} must be a mapping.`,
        "Write each name as a key: `node1:`.",
      );
    }) as [Values, Values, Values];
    Object.assign(inventory.group(group).vars, vars);
    for (const [pattern, own] of Object.entries(hosts)) inventory.addHosts(group, pattern, mappingOr(own), name);
    for (const child of Object.keys(children)) inventory.group(group).children.add(child);
    pending.push(...Object.entries(children));
  }
  return inventory;
}

/** The variables in group_vars/NAME or host_vars/NAME, which is a file or a folder of files. */
export function varsBeside(file: string, folder: string, name: string, leftOut: string[]): Values {
  const paths = ["", ".yml", ".yaml", ".json"].map((ending) => join(dirname(file), folder, name + ending));
  const found = /^\.|\//.test(name) ? undefined : paths.find((path) => existsSync(path));
  if (!found) return {};
  const files = statSync(found).isDirectory()
    ? readdirSync(found, { recursive: true, encoding: "utf8" })
        .filter((each) => !/(^|\/)\.|~$/.test(each) && /(^|\/)[^.]+$|\.(ya?ml|json)$/.test(each))
        .sort()
        .map((each) => join(found, each))
        .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
    : [found];
  return files.reduce((vars, path) => {
    const text = readText(path, path);
    if (!text.startsWith("$ANSIBLE_VAULT")) return { ...vars, ...mappingOr(loadDocument(text, path)) };
    leftOut.push(`${path}, which Ansible Vault has encrypted.`);
    return vars;
  }, {});
}
