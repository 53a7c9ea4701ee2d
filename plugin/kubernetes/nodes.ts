/** The Node objects of the cluster's machines. */
import { setImmediate } from "node:timers/promises";
import { KubewrightError } from "../errors.js";
import type { Taint } from "../settings/node.js";
import { sh } from "../ssh/shell.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { type ControlOptions, listItems, onMaster } from "./kubectl.js";
import type { Member } from "../cluster/record.js";
import { pollFor } from "../async/wait.js";

export interface KubeNode {
  metadata: {
    name: string;
    resourceVersion: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  spec: { unschedulable?: boolean; taints?: Taint[] };
  status: {
    allocatable?: { pods?: string };
    addresses?: { type: string; address: string }[];
    conditions?: { type: string; status: string; message?: string }[];
    nodeInfo: {
      kubeletVersion: string;
      bootID?: string;
      machineID?: string;
      architecture?: string;
      containerRuntimeVersion?: string;
    };
  };
}

/** Per execution: the read under way, and the one that will follow it. */
const reads = new Map<string, { running: Promise<unknown>; next?: Promise<KubeNode[]> }>();

/** Callers that arrive during a read share the next one, so many workers cost a master little and none gets old data. */
export function listNodes(cluster: Cluster, options?: ControlOptions): Promise<KubeNode[]> {
  const read = (): Promise<KubeNode[]> => listItems<KubeNode>(cluster, "list the nodes", "/api/v1/nodes", options);
  if (options) return read();
  const key = cluster.ctx.executionId;
  const start = (): Promise<KubeNode[]> => {
    const result = read();
    const settle = (): void => void (reads.get(key)?.next ?? reads.delete(key));
    reads.set(key, { running: result.then(settle, settle) });
    return result;
  };
  // The first read waits for the callers of the same moment.
  const current = reads.get(key) ?? { running: setImmediate() };
  reads.set(key, current);
  return (current.next ??= current.running.then(start));
}

/** A Node's name may differ from its host's, so it is found by its Hostname address. */
export function nodeOf(nodes: KubeNode[], member: Member): KubeNode | undefined {
  return nodes.find(({ metadata, status }) => {
    const addresses = (type: string): string[] =>
      (status.addresses ?? []).filter((entry) => entry.type === type).map((entry) => entry.address.toLowerCase());
    const ips = addresses("InternalIP");
    const named = addresses("Hostname").includes(member.name) || metadata.name === member.name;
    return named && (ips.length === 0 || ips.includes(member.nodeAddress));
  });
}

export function isReady(node: KubeNode | undefined): boolean {
  return node?.status.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

export async function findNode(
  { cluster, member }: ClusterNode,
  options?: ControlOptions,
): Promise<KubeNode | undefined> {
  return nodeOf(await listNodes(cluster, options), member);
}

/** `kubeadm join` can return before the Node exists. */
export async function awaitNode(node: ClusterNode): Promise<KubeNode> {
  const kubeNode = await pollFor(node.cluster.ctx.signal, 120, () => findNode(node));
  if (kubeNode) return kubeNode;
  throw new KubewrightError({
    code: "node-missing",
    host: node.member.address,
    message: `No Node with the host name ${node.member.name} has registered.`,
    advice: "Read `journalctl -u kubelet` on the machine, or run `kubewright heal`.",
  });
}

/** Deletes the Node, and its pods at once: until they are gone, Services still send traffic to them. */
export async function deleteNode(cluster: Cluster, member: Member): Promise<void> {
  const except = { except: member.address };
  const node = nodeOf(await listNodes(cluster, except), member);
  if (!node) return;
  const { name } = node.metadata;
  const script = sh`kubectl delete node ${name} --ignore-not-found --wait=false
    kubectl delete pods --all-namespaces --field-selector ${`spec.nodeName=${name}`} --force --grace-period 0 --wait=false --ignore-not-found`;
  await onMaster(cluster, `delete the Node ${name}`, script, except);
}

/** When the kubelet last renewed its lease. Ready lags behind a kubelet's death by most of a minute; this does not. */
export async function lastHeartbeat(cluster: Cluster, node: KubeNode): Promise<string> {
  const script = sh`kubectl -n kube-node-lease get lease ${node.metadata.name} --ignore-not-found -o 'jsonpath={.spec.renewTime}'`;
  return onMaster(cluster, "read the kubelet's lease", script);
}

/** Whether the kubelet gives a sign of life from now on, within that time. */
export async function awaitHeartbeat(cluster: Cluster, node: KubeNode, seconds: number): Promise<boolean> {
  const before = await lastHeartbeat(cluster, node);
  return (
    (await pollFor(cluster.ctx.signal, seconds, async () => (await lastHeartbeat(cluster, node)) !== before)) ?? false
  );
}
