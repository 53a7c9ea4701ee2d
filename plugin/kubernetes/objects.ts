/** Kubernetes objects, applied on the server's side. */
import yaml from "js-yaml";
import * as z from "zod";
import { KubewrightError, messageOf } from "../errors.js";
import { MiB } from "../settings/sources.js";
import { type Script, sh } from "../ssh/shell.js";
import type { Cluster } from "../cluster/cluster.js";
import { onMaster, printJson } from "./kubectl.js";
import { KUBECTL_SCHEMA } from "../yaml-scalars.js";

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  [field: string]: unknown;
}

/** The most that one manifest may hold, as read and with its aliases expanded. */
export const MANIFEST_BYTES = 16 * MiB;

export function badManifest(source: string, why: string, advice = "Correct the manifest."): KubewrightError {
  return new KubewrightError({ code: "bad-manifest", message: `${source}: ${why}`, advice });
}

export function tooLarge(source: string, what = "it is"): KubewrightError {
  const message = `${source}: ${what} larger than the limit of ${MANIFEST_BYTES / MiB} MiB.`;
  return new KubewrightError({ code: "source-too-large", message, advice: "Split the manifest." });
}

const word = z.string().min(1);
const texts = z.record(z.string(), z.string("must be text: put it in quotes").nullable()).nullish();
const objectSchema = z.object({
  apiVersion: word,
  kind: word,
  metadata: z.object({ name: word, namespace: z.string().nullish(), labels: texts, annotations: texts }),
});
/** The API server would quote a value of the wrong type in its error. */
const secretSchema = objectSchema.extend({ data: texts, stringData: texts });

/** Helm takes a key that is given twice, and many charts render one. */
function loadDocuments(text: string, source: string, lastKeyWins: boolean): unknown[] {
  try {
    return yaml.loadAll(text, null, { schema: KUBECTL_SCHEMA, json: lastKeyWins });
  } catch (error) {
    // The error quotes the file, which may hold a Secret: a password that starts with * or ! is taken for a name.
    throw badManifest(source, (messageOf(error).split("\n")[0] ?? "").replace(/ (?:".*"|!<.*>)/, ""));
  }
}

export function itemsOf(document: unknown): unknown[] {
  const { kind, items } = document as Partial<KubeObject>;
  if (typeof kind !== "string" || !kind.endsWith("List")) return [document];
  return Array.isArray(items) ? items : items === null ? [] : [document];
}

/** The documents that are not empty, read as kubectl and Helm read YAML. */
export function readDocuments(text: string, source: string, { lastKeyWins = false } = {}): unknown[] {
  if (text.length > MANIFEST_BYTES) throw tooLarge(source);
  const documents = loadDocuments(text, source, lastKeyWins).filter(
    (document) => document !== null && document !== undefined,
  );
  const fault = expansionFault(documents, MANIFEST_BYTES);
  if (fault === "size") throw tooLarge(source, "with its aliases expanded, it is");
  if (fault === "depth") throw badManifest(source, "with its aliases expanded, it nests more than 100 levels deep.");
  return documents;
}

export function parseObjects(text: string, source: string): KubeObject[] {
  const items = readDocuments(text, source).flatMap(itemsOf);
  return items.map((item, index) => {
    const schema = (item as Partial<KubeObject> | null)?.kind === "Secret" ? secretSchema : objectSchema;
    const [issue] = schema.safeParse(item).error?.issues ?? [];
    if (!issue) return item as KubeObject;
    const field = issue.path.join(".");
    const lacking = ["", "apiVersion", "kind", "metadata", "metadata.name"].includes(field);
    const why = lacking ? " lacks apiVersion, kind or metadata.name, as text" : `: ${field}: ${issue.message}`;
    throw badManifest(source, `object ${index + 1}${why}.`);
  });
}

/** The objects in what `kubectl get -o json` has printed: nothing, one object or a list. */
export function objectsIn(output: string): KubeObject[] {
  if (!output.trim()) return [];
  const printed = JSON.parse(output) as KubeObject;
  return printed.kind === "List" ? (printed.items as KubeObject[]) : [printed];
}

export interface Container {
  name?: string;
  image?: string;
  args?: string[];
  env?: { name?: string; value?: string }[];
}

/** The containers of a workload, such as a DaemonSet. Other objects have none. */
export function containersOf(object: KubeObject | undefined): Container[] {
  const containers = (object?.spec as { template?: { spec?: { containers?: unknown } } } | undefined)?.template?.spec
    ?.containers;
  return Array.isArray(containers) ? (containers.filter(Boolean) as Container[]) : [];
}

/**
 * Pipes objects into `kubectl apply`. The server refuses unknown fields in such a request by itself,
 * so kubectl is spared the download of the schemas.
 */
export function serverSide(objects: KubeObject[], manager = "kubewright"): Script {
  const list = printJson({ apiVersion: "v1", kind: "List", items: objects });
  return sh`${list} | kubectl apply --validate=false --server-side --force-conflicts --field-manager ${manager} -f -`;
}

/** Namespaces and definitions go first, since the other objects may need them. */
export async function applyObjects(cluster: Cluster, step: string, objects: KubeObject[]): Promise<void> {
  const first = objects.filter(({ kind }) => kind === "Namespace" || kind === "CustomResourceDefinition");
  const rest = objects.filter((object) => !first.includes(object));
  const definitions = first.filter(({ kind }) => kind !== "Namespace").map(({ metadata }) => `crd/${metadata.name}`);
  await onMaster(
    cluster,
    step,
    sh`${first.length > 0 && serverSide(first)}
      ${definitions.length > 0 && sh`kubectl wait --for condition=Established --timeout 60s ${definitions}`}
      ${rest.length > 0 && serverSide(rest)}`,
  );
}

export interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

/** A ServiceAccount with a ClusterRole of the same name. */
export function accountWithRole(name: string, namespace: string, rules: Rule[]): KubeObject[] {
  const apiVersion = "rbac.authorization.k8s.io/v1";
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } },
    { apiVersion, kind: "ClusterRole", metadata: { name }, rules },
    {
      apiVersion,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name },
      subjects: [{ kind: "ServiceAccount", name, namespace }],
    },
  ];
}

/** How deep a document may nest, with its aliases expanded. It is also js-yaml's own limit for what is written out. */
const MAX_DEPTH = 100;

/** Why the documents cannot be written out within `limit` characters, if so. An alias counts each time that it is used. */
function expansionFault(documents: unknown[], limit: number): "size" | "depth" | undefined {
  const sizes = new Map<object, { size: number; depth: number }>();
  const measure = (value: unknown, level: number): { size: number; depth: number } => {
    if (typeof value !== "object" || value === null) return { size: String(value).length + 1, depth: 0 };
    const known = sizes.get(value);
    if (known) return known;
    const total = { size: 1, depth: Infinity };
    // A value that contains itself finds this entry, and so has no end.
    sizes.set(value, total);
    if (level > MAX_DEPTH) return total;
    let depth = 0;
    for (const [key, item] of Object.entries(value)) {
      const inner = measure(item, level + 1);
      total.size += inner.size + (Array.isArray(value) ? 0 : key.length);
      depth = Math.max(depth, inner.depth + 1);
    }
    total.depth = depth;
    return total;
  };
  const { size, depth } = measure(documents, 0);
  return depth > MAX_DEPTH + 1 ? "depth" : size > limit ? "size" : undefined;
}
