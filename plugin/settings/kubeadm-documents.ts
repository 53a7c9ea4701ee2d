/** kubeadm's configuration documents, and how users' ones are merged over ours. */
import yaml from "js-yaml";

export interface KubeadmDocument {
  kind: string;
  [field: string]: unknown;
}

export type Document = Record<string, unknown>;

export const isMapping = (value: unknown): value is Document =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Returns an empty document if the file is missing or is not a YAML mapping. */
export function parseDocument(text = ""): Document {
  try {
    const value = yaml.load(text, { schema: yaml.CORE_SCHEMA });
    return isMapping(value) ? value : {};
  } catch {
    return {};
  }
}

export function valueAt(document: unknown, path: string): unknown {
  return path.split(".").reduce((value, key) => (value as Document | null | undefined)?.[key], document);
}

/** A copy in which the value at that path, if there is one, is changed. A change to `undefined` removes it. */
export function edited<T extends Document>(document: T, path: string, change: (value: unknown) => unknown): T {
  const [key = "", ...rest] = path.split(".");
  const { [key]: value, ...others } = document;
  if (value === undefined || (rest.length > 0 && !isMapping(value))) return document;
  const changed = rest.length > 0 ? edited(value as Document, rest.join("."), change) : change(value);
  return changed === undefined ? (others as T) : { ...document, [key]: changed };
}

const NAMED_LISTS = new Set(["extraArgs", "kubeletExtraArgs", "extraVolumes", "extraEnvs"]);
const SETS = new Set(["certSANs", "ignorePreflightErrors", "skipPhases"]);

/** Mappings merge, arguments and volumes merge by name, a few lists add up, null removes, and all else replaces. */
function merge(ours: unknown, theirs: unknown, key = ""): unknown {
  if (Array.isArray(ours) && Array.isArray(theirs)) {
    const [a, b] = [ours as unknown[], theirs as unknown[]];
    if (SETS.has(key)) return [...new Set([...a, ...b])];
    if (NAMED_LISTS.has(key))
      return [...a.filter((item) => !b.some((other) => valueAt(other, "name") === valueAt(item, "name"))), ...b];
  }
  if (!isMapping(ours) || !isMapping(theirs)) return theirs;
  const merged = { ...ours };
  for (const [name, value] of Object.entries(theirs)) {
    if (value === null) delete merged[name];
    else if (value !== undefined) merged[name] = merge(ours[name], value, name);
  }
  return merged;
}

/** Lays the documents of the same kind over `base`, in order. */
export function mergeByKind(base: KubeadmDocument, overlays: KubeadmDocument[]): KubeadmDocument {
  return overlays.filter(({ kind }) => kind === base.kind).reduce((a, b) => merge(a, b) as KubeadmDocument, base);
}

export function toYaml(documents: object[]): string {
  return documents
    .map((document) => yaml.dump(document, { skipInvalid: true, noRefs: true, lineWidth: -1 }))
    .join("---\n");
}
