/** Compares configuration documents by what they mean. It names what differs and never a value, which may be secret. */
import { isMapping } from "../settings/kubeadm-documents.js";

export { type Document, parseDocument, valueAt } from "../settings/kubeadm-documents.js";

/** The order of flags and of named items means nothing, except among those of one name. */
function entriesOf(value: unknown, path: string): [string, unknown][] | undefined {
  const under = (key: string): string => (path ? `${path}.${key}` : key);
  if (isMapping(value)) return Object.entries(value).map(([key, item]) => [under(key), item]);
  if (!Array.isArray(value)) return undefined;
  if (/(^|\.)(command|args)$/.test(path)) return value.map((word) => [String(word).replace(/=.*/s, ""), word]);
  if (!value.every((item) => isMapping(item) && typeof item.name === "string")) return undefined;
  return (value as { name: string }[]).map((item) => [under(item.name), JSON.stringify(item, sortedKeys)]);
}

function sortedKeys(_key: string, value: unknown): unknown {
  if (!isMapping(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null && item !== "");
  return Object.fromEntries(entries.sort(([a], [b]) => a.localeCompare(b)));
}

function leaves(value: unknown, path = "", found = new Map<string, string>()): Map<string, string> {
  const entries = entriesOf(value, path);
  for (const [key, item] of entries ?? []) leaves(item, key, found);
  if (entries || value === null || value === undefined || value === "") return found;
  return found.set(path, (found.get(path) ?? "") + JSON.stringify(value, sortedKeys));
}

/** What turns `live` into `wanted`, such as "add --audit-log-path" or "change maxPods". */
export function differences(live: unknown, wanted: unknown): string[] {
  const [before, after] = [leaves(live), leaves(wanted)];
  return [
    ...[...after].flatMap(([path, value]) =>
      before.get(path) === value ? [] : `${before.has(path) ? "change" : "add"} ${path}`,
    ),
    ...[...before.keys()].filter((path) => !after.has(path)).map((path) => `remove ${path}`),
  ];
}

/** One line for a plan, or none without reasons. */
export function because(action: string, reasons: string[]): string[] {
  const more = reasons.length > 8 ? `, and ${reasons.length - 8} more` : "";
  return reasons.length > 0 ? [`${action}: ${reasons.slice(0, 8).join(", ")}${more}`] : [];
}
