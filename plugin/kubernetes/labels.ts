/** Keeps a Node's labels and taints in step with its pool and its own entry. An annotation remembers which of them are ours. */
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import type { Taint } from "../settings/node.js";
import { type Script, sh } from "../ssh/shell.js";
import { Batching } from "../async/sharing.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { attemptOnMaster, failureOf } from "./kubectl.js";
import { awaitNode, isLarge, type KubeNode, SHARED_INTERVAL_MS } from "./nodes.js";
import { membersOf } from "../cluster/record.js";
import { parseJson } from "../json.js";

const MANAGED = "kubewright.io/managed";
export const POOL_LABEL = "kubewright.io/pool";
export const GPU_LABEL = "kubewright.io/gpu";
export const MASTER_TAINT: Taint = { key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" };

export interface LabelsAndTaints {
  labels: Record<string, string>;
  taints: Taint[];
  /** The label keys and taint ids among them that are only put back after a rejoin, and are not ours. */
  restored?: string[];
}

export function wantedLabelsAndTaints({ cluster, pool, member }: ClusterNode): LabelsAndTaints {
  const hasWorkers = membersOf(cluster.record, "worker").length > 0;
  const own = pool.machines.find(({ address }) => address === member.address);
  const reserved = pool.role === "master" && hasWorkers && !member.adopted;
  const taints = [...(reserved ? [MASTER_TAINT] : []), ...pool.settings.taints, ...(own?.taints ?? [])];
  const labels = {
    ...pool.settings.labels,
    ...own?.labels,
    [POOL_LABEL]: pool.name,
    ...(member.gpus > 0 ? { [GPU_LABEL]: "true" } : {}),
  };
  const kept = member.rejoining;
  if (!kept) return { labels, taints: distinct(taints) };
  const ours = [...Object.keys(labels), ...taints.map(taintId)];
  return {
    labels: { ...kept.labels, ...labels },
    taints: distinct([...kept.taints, ...taints]),
    restored: [...Object.keys(kept.labels), ...kept.taints.map(taintId)].filter((id) => !ours.includes(id)),
  };
}

/** Kubernetes refuses two taints of one key and effect. The later one wins. */
function distinct(taints: Taint[]): Taint[] {
  return [...new Map(taints.map((taint) => [taintId(taint), taint])).values()];
}

const taintId = ({ key, effect }: Taint): string => `${key}:${effect}`;

const ownedSchema = z.object({ labels: z.array(z.string()).default([]), taints: z.array(z.string()).default([]) });

function ownedOn(node: KubeNode): { labels: string[]; taints: string[] } {
  return (
    ownedSchema.safeParse(parseJson(node.metadata.annotations?.[MANAGED] ?? "")).data ?? { labels: [], taints: [] }
  );
}

/** The kubelet, the controllers and some networks set these themselves, and would not take back a copy. */
const AUTOMATIC_LABEL = /^((beta\.)?kubernetes\.io\/(hostname|os|arch)|node-role\.kubernetes\.io\/control-plane)$/;
const AUTOMATIC_TAINT = /^(node\.(kubernetes|cloudprovider\.kubernetes|cilium)\.io\/|\w+ClusterAutoscaler$)/;

/** What a new Node of this machine would lack. `earlier` is from a rejoin that failed, whose Node may lack it already. */
export function labelsAndTaintsSetByHand(node: KubeNode | undefined, earlier?: LabelsAndTaints): LabelsAndTaints {
  const owned = node ? ownedOn(node) : { labels: [], taints: [] };
  const labels = Object.entries(node?.metadata.labels ?? {}).filter(
    ([key]) => !owned.labels.includes(key) && !AUTOMATIC_LABEL.test(key),
  );
  const taints = (node?.spec.taints ?? [])
    .filter((taint) => !owned.taints.includes(taintId(taint)) && !AUTOMATIC_TAINT.test(taint.key))
    .map(({ key, value, effect }) => ({ key, ...(value !== undefined && { value }), effect }));
  return {
    labels: { ...earlier?.labels, ...Object.fromEntries(labels) },
    taints: distinct([...(earlier?.taints ?? []), ...taints]),
  };
}

/** The changes in words, and the merge patch that makes them. No patch means that there is nothing to write. */
export function diffLabelsAndTaints(node: KubeNode, wanted: LabelsAndTaints): { changes: string[]; patch?: object } {
  const owned = ownedOn(node);
  const present = node.metadata.labels ?? {};
  const labels: Record<string, string | null> = {};
  for (const key of owned.labels) if (key in present && !(key in wanted.labels)) labels[key] = null;
  for (const [key, value] of Object.entries(wanted.labels)) if (present[key] !== value) labels[key] = value;

  const taints = node.spec.taints ?? [];
  const ids = wanted.taints.map(taintId);
  const dropped = taints.filter((taint) => owned.taints.includes(taintId(taint)) && !ids.includes(taintId(taint)));
  const set = wanted.taints.filter(
    (a) => !taints.some((b) => taintId(a) === taintId(b) && (a.value ?? "") === (b.value ?? "")),
  );
  const kept = taints.filter((taint) => !dropped.includes(taint) && !set.some((a) => taintId(a) === taintId(taint)));

  const changes = [
    ...Object.entries(labels).map(([key, value]) =>
      value === null ? `remove label ${key}` : `set label ${key}=${value}`,
    ),
    ...dropped.map((taint) => `remove taint ${taintId(taint)}`),
    ...set.map((taint) => `set taint ${taintId(taint)}`),
  ];
  const isOurs = (id: string): boolean => !wanted.restored?.includes(id);
  const nowOwned = { labels: Object.keys(wanted.labels).filter(isOurs).sort(), taints: ids.filter(isOurs).sort() };
  if (changes.length === 0 && isDeepStrictEqual(owned, nowOwned)) return { changes };
  const metadata = { labels, annotations: { [MANAGED]: JSON.stringify({ format: 1, ...nowOwned }) } };
  if (dropped.length + set.length === 0) return { changes, patch: { metadata } };
  // Taints are replaced as a whole, so the write must fail if another came first.
  const { resourceVersion } = node.metadata;
  return { changes, patch: { metadata: { ...metadata, resourceVersion }, spec: { taints: [...kept, ...set] } } };
}

const STEP = "label the node";
const patches = new Batching<string, boolean>(SHARED_INTERVAL_MS);

/** The workers of a pool mostly get the same patch, which one command gives to many. False if it failed for any. */
function patchTogether(cluster: Cluster, name: string, patch: string): Promise<boolean> {
  return patches.ask(`${cluster.ctx.executionId} ${patch}`, name, async (names) => {
    return (await attemptOnMaster(cluster, STEP, patchNodes(names, patch))).code === 0;
  });
}

const patchNodes = (names: string[], patch: string): Script => sh`kubectl patch node ${names} --type merge -p ${patch}`;

/** Labels go through the API: the kubelet refuses to set role labels itself. */
export async function applyLabelsAndTaints(node: ClusterNode): Promise<KubeNode> {
  const { cluster } = node;
  for (let tries = 1; ; tries++) {
    const kubeNode = await awaitNode(node);
    const { patch } = diffLabelsAndTaints(kubeNode, wantedLabelsAndTaints(node));
    if (!patch) return kubeNode;
    const [name, text] = [kubeNode.metadata.name, JSON.stringify(patch)];
    if (tries === 1 && isLarge(cluster) && (await patchTogether(cluster, name, text))) return kubeNode;
    const outcome = await attemptOnMaster(cluster, STEP, patchNodes([name], text));
    if (outcome.code === 0) return kubeNode;
    if (tries === 10 || !outcome.stderr.includes("(Conflict)")) throw failureOf(STEP, outcome);
  }
}
