/** kubeadm's configuration documents, and how users' ones are merged over ours. */
import yaml from "js-yaml";

export interface KubeadmDocument {
  kind: string;
  [field: string]: unknown;
}

const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const NAMED_LISTS = new Set(["extraArgs", "kubeletExtraArgs", "extraVolumes", "extraEnvs"]);
const SETS = new Set(["certSANs", "ignorePreflightErrors", "skipPhases"]);

/** Mappings merge, arguments and volumes merge by name, a few lists add up, null removes, and all else replaces. */
function merge(ours: unknown, theirs: unknown, key = ""): unknown {
  if (Array.isArray(ours) && Array.isArray(theirs)) {
    const [a, b] = [ours as { name?: string }[], theirs as { name?: string }[]];
    if (SETS.has(key)) return [...new Set([...a, ...b])];
    if (NAMED_LISTS.has(key)) return [...a.filter(({ name }) => !b.some((other) => other.name === name)), ...b];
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
