/** The Node objects of the cluster's machines. */
import { KubewrightError } from "../errors.js";
import type { Taint } from "../settings/node.js";
import { type Script, sh } from "../ssh/shell.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { type ControlOptions, listItems, onMaster } from "./kubectl.js";
import type { Member } from "../cluster/record.js";
import { Answers } from "../host/system/answers.js";
import { Batching } from "../async/sharing.js";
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

const NODES = "/api/v1/nodes";
/** Up to this many machines, the list of all Nodes costs little more than one of them. */
const FEW_MACHINES = 20;
/** More names than this would make a long URL, and save little. */
const MOST_NAMES = 100;

export const isLarge = ({ record }: Cluster): boolean => Object.keys(record.machines).length > FEW_MACHINES;

/** In a large cluster, the workers together ask a master each kind of question no more often than this. */
export const SHARED_INTERVAL_MS = 500;

const lists = new Batching<undefined, KubeNode[]>();
const selections = new Batching<Member[], KubeNode[]>(SHARED_INTERVAL_MS);
const heartbeats = new Batching<string, Answers>(SHARED_INTERVAL_MS);

/** Callers with the same options share their requests. */
export function listNodes(cluster: Cluster, options?: ControlOptions): Promise<KubeNode[]> {
  const read = (): Promise<KubeNode[]> => listItems<KubeNode>(cluster, "list the nodes", NODES, options);
  return lists.ask(JSON.stringify([cluster.ctx.executionId, options]), undefined, read);
}

/** The Nodes of these members, and perhaps others. If each worker listed all, a run would grow as their square. */
export function listNodesOf(cluster: Cluster, members: Member[], options?: ControlOptions): Promise<KubeNode[]> {
  if (!isLarge(cluster)) return listNodes(cluster, options);
  return selections.ask(JSON.stringify([cluster.ctx.executionId, options]), members, async (asked) => {
    const wanted = asked.flat();
    const names = [...new Set(wanted.map(({ name }) => name))];
    if (names.length > MOST_NAMES) return listNodes(cluster, options);
    const path = `${NODES}?labelSelector=${encodeURIComponent(`kubernetes.io/hostname in (${names.join()})`)}`;
    const found = await listItems<KubeNode>(cluster, "read the nodes", path, options);
    // The kubelet sets that label, but anybody may have changed it.
    return wanted.every((member) => nodeOf(found, member)) ? found : listNodes(cluster, options);
  });
}

/** A Node's name may differ from its host's, so it is found by its Hostname address. */
export function nodeOf(nodes: KubeNode[], { name, nodeAddress }: Member): KubeNode | undefined {
  return nodes.find(({ metadata, status: { addresses = [] } }) => {
    const has = (wanted: string, value: string): boolean =>
      addresses.some(({ type, address }) => type === wanted && address.toLowerCase() === value);
    if (metadata.name !== name && !has("Hostname", name)) return false;
    return has("InternalIP", nodeAddress) || addresses.every(({ type }) => type !== "InternalIP");
  });
}

export function isReady(node: KubeNode | undefined): boolean {
  return node?.status.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

export async function findNode(
  { cluster, member }: ClusterNode,
  options?: ControlOptions,
): Promise<KubeNode | undefined> {
  return nodeOf(await listNodesOf(cluster, [member], options), member);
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
  const node = nodeOf(await listNodesOf(cluster, [member], except), member);
  if (!node) return;
  const { name } = node.metadata;
  const script = sh`kubectl delete node ${name} --ignore-not-found --wait=false
    kubectl delete pods --all-namespaces --field-selector ${`spec.nodeName=${name}`} --force --grace-period 0 --wait=false --ignore-not-found`;
  await onMaster(cluster, `delete the Node ${name}`, script, except);
}

/** When the kubelet last renewed its lease. Ready lags behind a kubelet's death by most of a minute; this does not. */
export async function lastHeartbeat(cluster: Cluster, node: KubeNode): Promise<string> {
  const { name } = node.metadata;
  const read = (names: string[], format: Script): Promise<string> =>
    onMaster(
      cluster,
      "read the kubelet's lease",
      sh`kubectl -n kube-node-lease get lease ${names} --ignore-not-found ${format}`,
    );
  if (!isLarge(cluster)) return read([name], sh`-o 'jsonpath={.spec.renewTime}'`);
  const table = sh`--no-headers -o custom-columns=NAME:.metadata.name,RENEWED:.spec.renewTime`;
  const renewals = await heartbeats.ask(
    cluster.ctx.executionId,
    name,
    async (names) => new Answers(await read(names, table)),
  );
  return renewals.text(name);
}

/** Whether the kubelet gives a sign of life from now on, within that time, or has given one `since`, by its own clock. */
export async function awaitHeartbeat(
  cluster: Cluster,
  node: KubeNode,
  seconds: number,
  since = Infinity,
): Promise<boolean> {
  const before = await lastHeartbeat(cluster, node);
  if (Date.parse(before) > since) return true;
  return (
    (await pollFor(cluster.ctx.signal, seconds, async () => (await lastHeartbeat(cluster, node)) !== before)) ?? false
  );
}
