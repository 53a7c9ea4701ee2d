/** Reads the configuration that kubeadm and kubewright have stored in the cluster. */
import yaml from "js-yaml";
import type { Cluster } from "../cluster/cluster.js";
import { listItems, onMaster } from "../kubernetes/kubectl.js";
import { fenceName, replacedIn } from "../kubernetes/fence.js";
import type { KubeObject } from "../kubernetes/objects.js";
import type { ClusterRecord, Member } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";
import type { KubeadmDocument } from "../settings/kubeadm-documents.js";
import { sh } from "../ssh/shell.js";
import { parseSavedState, type SavedState, STATE_SECRET } from "./saved-state.js";
import { entriesIn, inventoryName } from "../kubernetes/applied/inventory.js";
import { traefikName } from "../addons/traefik.js";
import { PORTS as INGRESS_PORTS } from "../addons/ingress.js";

const INHERITANCE = "kubewright-adopted";
const SOURCES = {
  "kubeadm-config": "ClusterConfiguration",
  "kubelet-config": "kubelet",
  "kube-proxy": "config.conf",
};

export interface Stored {
  /** Of the namespace kube-system, which lasts as long as the cluster. */
  uid: string;
  /** kubeadm's documents as they are now. */
  documents: KubeadmDocument[];
  /** The same as they were when a cluster made by plain kubeadm was first adopted. */
  inherited?: KubeadmDocument[];
  replaced: Member[];
  saved?: SavedState;
  dnsReplicas?: number;
}

/** Kept in the cluster, so that every operator lays the inputs over the same documents. */
export function inheritanceObject(documents: KubeadmDocument[]): KubeObject {
  const data = { format: "1", documents: JSON.stringify(documents) };
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name: INHERITANCE, namespace: "kube-system" }, data };
}

export function parseStored(objects: KubeObject[]): Stored {
  const find = (kind: string, name: string): KubeObject | undefined =>
    objects.find((object) => object.kind === kind && object.metadata.name === name);
  const dataOf = (name: string) => find("ConfigMap", name)?.data as Record<string, string | undefined> | undefined;
  const inheritance = dataOf(INHERITANCE);
  if (inheritance && inheritance.format !== "1") {
    throw new KubewrightError({
      code: "record-too-new",
      message: `The ConfigMap ${INHERITANCE} has format ${inheritance.format}, and this kubewright reads format 1.`,
      advice: "Upgrade kubewright.",
    });
  }
  return {
    uid: (find("Namespace", "kube-system")?.metadata as { uid?: string } | undefined)?.uid ?? "",
    documents: Object.entries(SOURCES).flatMap(([name, key]) => {
      const text = dataOf(name)?.[key];
      return text ? [yaml.load(text, { schema: yaml.CORE_SCHEMA }) as KubeadmDocument] : [];
    }),
    inherited: inheritance && (JSON.parse(inheritance.documents ?? "[]") as KubeadmDocument[]),
    replaced: replacedIn(objects.find(({ kind }) => kind === "ValidatingAdmissionPolicy")),
    saved: parseSavedState(find("Secret", STATE_SECRET)),
    dnsReplicas: (find("Deployment", "coredns")?.spec as { replicas?: number } | undefined)?.replicas,
  };
}

export async function readStored(cluster: Cluster, clusterId: string | undefined): Promise<Stored> {
  const names = [
    "namespace/kube-system",
    "deployment/coredns",
    `secret/${STATE_SECRET}`,
    ...[...Object.keys(SOURCES), INHERITANCE].map((name) => `configmap/${name}`),
    ...(clusterId ? [`validatingadmissionpolicy/${fenceName(clusterId)}`] : []),
  ];
  const script = sh`kubectl -n kube-system get ${names} --ignore-not-found --request-timeout 30s -o json`;
  const list = JSON.parse(await onMaster(cluster, "read kubeadm's configuration", script)) as { items: KubeObject[] };
  return parseStored(list.items);
}

type AppliedRecord = Pick<ClusterRecord, "appliedSets" | "ingressPorts" | "ingressPools">;

/** What the inventories among these ConfigMaps say has been applied. An ingress controller's names its pool's namespace. */
export function appliedIn(configMaps: KubeObject[], pools: string[]): Required<AppliedRecord> {
  const applied: Required<AppliedRecord> = { appliedSets: [], ingressPorts: {}, ingressPools: {} };
  for (const map of configMaps) {
    const id = map.metadata.name.slice(inventoryName("").length);
    if (map.metadata.name !== inventoryName(id) || !(map.data as { objects?: string } | undefined)?.objects) continue;
    applied.appliedSets.push(id);
    const namespaces = entriesIn(map).map(({ namespace }) => namespace);
    const pool = id.startsWith("ingress-") && pools.find((name) => namespaces.includes(traefikName(name)));
    if (!pool) continue;
    applied.ingressPools[id] = pool;
    applied.ingressPorts[pool] = INGRESS_PORTS;
  }
  return applied;
}

export async function readApplied(cluster: Cluster, pools: string[]): Promise<Required<AppliedRecord>> {
  const path = "/api/v1/namespaces/kube-system/configmaps";
  return appliedIn(await listItems<KubeObject>(cluster, "read what has been applied", path), pools);
}

/** Restored data may hold add-ons and services that have been removed since. An update removes only those on record. */
export async function addAppliedToRecord(cluster: Cluster): Promise<void> {
  const pools = cluster.pools.map(({ name }) => name);
  const found = await readApplied(cluster, pools);
  await cluster.change((record) => {
    record.appliedSets = [...new Set([...(record.appliedSets ?? []), ...found.appliedSets])];
    record.ingressPools = { ...found.ingressPools, ...record.ingressPools };
    record.ingressPorts = { ...found.ingressPorts, ...record.ingressPorts };
  });
}
