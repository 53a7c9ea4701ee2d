/** Kubernetes objects, applied on the server's side. */
import yaml from "js-yaml";
import { KubewrightError, messageOf } from "../errors.js";
import { type Script, sh } from "../ssh/shell.js";
import type { Cluster } from "./cluster.js";
import { onMaster, printJson } from "./control.js";
import { KUBECTL_SCHEMA } from "./yaml.js";

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  [field: string]: unknown;
}

export function parseObjects(text: string, source: string): KubeObject[] {
  const refuse = (why: string): KubewrightError =>
    new KubewrightError({ code: "bad-manifest", message: `${source}: ${why}`, advice: "Correct the manifest." });
  let documents: unknown[];
  try {
    // Only the first line of an error: the rest quotes the file, which may hold a Secret.
    documents = yaml.loadAll(text, null, { schema: KUBECTL_SCHEMA });
  } catch (error) {
    throw refuse(messageOf(error).split("\n")[0] ?? "");
  }
  const objects = (documents.filter(Boolean) as Partial<KubeObject>[]).flatMap((document): Partial<KubeObject>[] =>
    document.kind?.endsWith("List") && Array.isArray(document.items)
      ? (document.items as Partial<KubeObject>[])
      : [document],
  );
  const faulty = objects.findIndex((object) => !object.apiVersion || !object.kind || !object.metadata?.name);
  if (faulty >= 0) throw refuse(`object ${faulty + 1} lacks apiVersion, kind or metadata.name.`);
  return objects as KubeObject[];
}

/**
 * Pipes objects into `kubectl apply`. The server refuses unknown fields in such a request by itself,
 * so kubectl is spared the download of the schemas.
 */
export function serverSide(objects: KubeObject[]): Script {
  const list = printJson({ apiVersion: "v1", kind: "List", items: objects });
  return sh`${list} | kubectl apply --validate=false --server-side --force-conflicts --field-manager kubewright -f -`;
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
