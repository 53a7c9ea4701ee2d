/** Decides which of the listed machines are the cluster's members. */
import { POOL_LABEL } from "../kubernetes/labels.js";
import { isReady, type KubeNode } from "../kubernetes/nodes.js";
import type { Member } from "../cluster/record.js";
import { describeOwner } from "../host/system/marker.js";
import { poolInput } from "../settings/node.js";
import { familyOf } from "../settings/families.js";
import { API_PORT } from "../settings/ranges.js";
import { splitAddress } from "../settings/machine.js";
import { isReachable, type ReachableMachine, type ListedMachine } from "./inspect.js";

export interface ClusterFacts {
  clusterId: string;
  caHashes: string[];
  /** Nothing, where the deployment only adds workers to another's cluster. */
  nodes?: KubeNode[];
  dualStack?: boolean;
  /** The machines that the cluster bars from coming back. */
  replaced: Member[];
  /** The members as an earlier state had them. */
  previous: Member[];
  /** Members that are on no list, and are to be taken out. */
  dropped?: Member[];
}

export interface MemberList {
  members: Member[];
  problems: string[];
  warnings: string[];
}

type Verdict = { member?: Member; problem?: string; warning?: string };

export const addressesOf = (node: KubeNode, type?: string): string[] =>
  (node.status.addresses ?? []).filter((entry) => !type || entry.type === type).map(({ address }) => address);

export const isControlPlane = (node: KubeNode): boolean =>
  node.metadata.labels?.["node-role.kubernetes.io/control-plane"] !== undefined;

/** A Node that has only one family keeps it so, since a second address would change its kubelet's arguments. */
function withSecondAddress(member: Member, node: KubeNode | undefined, { dualStack }: ClusterFacts): Member {
  if (!node) return member;
  const { secondAddress: _, ...rest } = member;
  const secondAddress = addressesOf(node, "InternalIP").find((each) => familyOf(each) !== familyOf(member.nodeAddress));
  return dualStack && secondAddress ? { ...rest, secondAddress } : rest;
}

function problemWith(inspected: ReachableMachine, node: KubeNode | undefined): string | undefined {
  const { marker, api, role, pool } = inspected;
  const runtime = node?.status.nodeInfo.containerRuntimeVersion ?? "containerd";
  if (typeof marker === "object" && marker.pool !== pool)
    return `It is in the pool ${marker.pool}: list it in ${poolInput({ name: marker.pool }, "hosts")}, or in worker_pools if the pool is from there.`;
  if (api && role !== "master") return "It runs a control plane: list it in master_hosts.";
  if (!api && role === "master" && !marker) return "It runs no control plane: list it among the workers.";
  if (!runtime.startsWith("containerd")) return `It runs ${runtime}, and kubewright manages only containerd.`;
  if (api && api.port !== API_PORT) return `Its API server is on port ${api.port}, and kubewright needs ${API_PORT}.`;
  const internal = node ? addressesOf(node, "InternalIP") : [];
  if (api && internal.length > 0 && !internal.includes(api.address))
    return `Its Node has the address ${internal[0]} and its API server ${api.address}: give its kubelet --node-ip=${api.address}.`;
  return undefined;
}

function judgeReachable(inspected: ReachableMachine, { clusterId, caHashes, nodes, replaced }: ClusterFacts): Verdict {
  const { identity, marker, pool, role } = inspected;
  if (marker === "unreadable") return { problem: describeOwner(undefined) };
  if (marker && marker.cluster !== clusterId) return { problem: `${describeOwner(marker)} Take it off the list.` };
  if (inspected.caHash && !caHashes.includes(inspected.caHash))
    return { problem: "It holds the CA of another cluster. Take it off the list." };
  if (!inspected.caHash || inspected.membership === "outside") return {};

  const node = nodes?.find(({ metadata }) => metadata.name === identity.name);
  const aside = replaced.find(({ name, machineId }) => name === identity.name && machineId === identity.machineId);
  if (nodes && !node && aside)
    return { problem: `It was set aside as ${aside.address}. List it under that address, or take it off the list.` };
  const joined = !marker || inspected.membership === "member";
  if (nodes && !node && !marker)
    return { warning: "It has no Node, so it is left out. To make it a spare, run `kubeadm reset` there." };
  // A join that broke off this early is undone when the machine is next claimed.
  if (!node && !joined) return {};
  const problem = problemWith(inspected, node);
  if (problem) return { problem };

  const nodeAddress = inspected.api?.address ?? (node && addressesOf(node, "InternalIP")[0]) ?? identity.nodeAddress;
  const member: Member = {
    ...identity,
    nodeAddress,
    interface: inspected.interfaces.find(({ address }) => address === nodeAddress)?.name ?? identity.interface,
    pool,
    role,
    joined,
    ...(!inspected.prepared && { adopted: true }),
    ...(inspected.prepared && inspected.stopped && { maintenance: "stopped" }),
  };
  if (!joined) return { member, warning: "Its join was interrupted, and is done again." };
  return { member, warning: nodes && !node ? "Its Node is missing: run `kubewright heal`." : undefined };
}

/** A dead or rebuilt machine stays a member for as long as it has a Node, so that heal can mend or replace it. */
function judgeAbsent(entry: ListedMachine, { nodes, previous }: ClusterFacts, taken: Member[]): Verdict {
  const { machine, pool, role } = entry;
  const before = previous.find(({ address }) => address === machine.address);
  const own = isReachable(entry) ? entry.identity.nodeAddress : undefined;
  const names = [splitAddress(machine.address)?.host, machine.nodeAddress, machine.nodeName, before?.nodeAddress, own];
  const node = nodes
    ?.filter(({ metadata }) => !taken.some(({ name }) => name === metadata.name))
    .find((each) => [each.metadata.name, ...addressesOf(each)].some((name) => names.includes(name)));
  const trouble = isReachable(entry) ? "It has been reset or rebuilt." : entry.unreachable;
  if (!node) {
    if (isReachable(entry)) return {};
    return nodes ? { warning: `${trouble} It has no Node, so it counts as a spare.` } : { problem: trouble };
  }
  const { name } = node.metadata;
  if (!isReachable(entry) && isReady(node))
    return { problem: `${trouble} Its Node ${name} is Ready: mend the way to it.` };
  if (node.metadata.labels?.[POOL_LABEL] === undefined)
    return { problem: `${trouble} Bring it back, or delete its Node ${name}.` };
  const { machineID = "", architecture = "" } = node.status.nodeInfo;
  const nodeAddress = addressesOf(node, "InternalIP")[0] ?? machine.address;
  const guessed = { interface: "", machineId: machineID, arch: architecture, gpus: 0, iptablesBackend: "nft" as const };
  return {
    member: { ...guessed, ...before, address: machine.address, name, nodeAddress, pool, role, joined: true },
    warning: `${trouble} It stays a member: run \`kubewright heal\`.`,
  };
}

export function findMembers(entries: ListedMachine[], facts: ClusterFacts): MemberList {
  const listed = entries.filter(({ machine }) => !facts.replaced.some((old) => old.address === machine.address));
  const own = listed.map((entry): Verdict => (isReachable(entry) ? judgeReachable(entry, facts) : {}));
  const present = own.flatMap(({ member }) => member ?? []);
  const list: MemberList = { members: [], problems: [], warnings: [] };
  listed.forEach((entry, index) => {
    const undecided = Object.keys(own[index]!).length === 0;
    const { member, problem, warning } = undecided ? judgeAbsent(entry, facts, present) : own[index]!;
    const { address } = entry.machine;
    const duplicate = member && list.members.find(({ name }) => name === member.name);
    if (duplicate)
      list.problems.push(`${address}: It is the Node ${duplicate.name}, as ${duplicate.address} is. List it once.`);
    else if (member) {
      const node = facts.nodes?.find(({ metadata }) => metadata.name === member.name);
      list.members.push(withSecondAddress(member, node, facts));
    }
    if (problem) list.problems.push(`${address}: ${problem}`);
    if (warning) list.warnings.push(`${address}: ${warning}`);
  });

  list.members.push(...(facts.dropped ?? []));

  // The Node of a machine that was refused above is not reported a second time.
  const accounted = [...list.members, ...listed.filter(isReachable).map(({ identity }) => identity)];
  for (const node of facts.nodes ?? []) {
    const { name } = node.metadata;
    if (accounted.some((each) => each.name === name) || list.problems.some((text) => text.includes(`Node ${name}`)))
      continue;
    const what = `The Node ${name} (${addressesOf(node, "InternalIP")[0] ?? "no address"})`;
    if (isControlPlane(node)) list.problems.push(`${what} is a master: add it to master_hosts.`);
    else list.warnings.push(`${what} is on no listed machine, so this deployment leaves it alone.`);
  }
  return list;
}
