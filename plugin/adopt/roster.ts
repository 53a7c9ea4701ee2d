/** Decides which of the listed machines are the cluster's members. */
import { POOL_LABEL } from "../kubernetes/labels.js";
import { isReady, type KubeNode } from "../kubernetes/nodes.js";
import type { Member } from "../cluster/record.js";
import { describeOwner } from "../host/system/marker.js";
import { inputPrefix } from "../settings/node.js";
import { API_PORT } from "../settings/ranges.js";
import { splitAddress } from "../settings/machine.js";
import { isSeen, type Seen, type Sighting } from "./sighting.js";

export interface Evidence {
  clusterId: string;
  caHashes: string[];
  /** Nothing, where the deployment only adds workers to another's cluster. */
  nodes?: KubeNode[];
  /** The machines that the cluster bars from coming back. */
  replaced: Member[];
  /** The members as an earlier state had them. */
  previous: Member[];
}

export interface Roster {
  members: Member[];
  problems: string[];
  warnings: string[];
}

type Verdict = { member?: Member; problem?: string; warning?: string };

const addressesOf = (node: KubeNode, type?: string): string[] =>
  (node.status.addresses ?? []).filter((entry) => !type || entry.type === type).map(({ address }) => address);

const isControlPlane = (node: KubeNode): boolean =>
  node.metadata.labels?.["node-role.kubernetes.io/control-plane"] !== undefined;

function misfitOf(seen: Seen, node: KubeNode | undefined): string | undefined {
  const { marker, api, role, pool } = seen;
  const runtime = node?.status.nodeInfo.containerRuntimeVersion ?? "containerd";
  if (typeof marker === "object" && marker.pool !== pool)
    return `It is in the pool ${marker.pool}: list it in ${inputPrefix(marker.pool)}_hosts.`;
  if (api && role !== "master") return "It runs a control plane: list it in master_hosts.";
  if (!api && role === "master" && !marker) return "It runs no control plane: list it among the workers.";
  if (!runtime.startsWith("containerd")) return `It runs ${runtime}, and kubewright manages only containerd.`;
  if (api && api.port !== API_PORT) return `Its API server is on port ${api.port}, and kubewright needs ${API_PORT}.`;
  const internal = node ? addressesOf(node, "InternalIP") : [];
  if (api && internal.length > 0 && !internal.includes(api.address))
    return `Its Node has the address ${internal[0]} and its API server ${api.address}: give its kubelet --node-ip=${api.address}.`;
  return undefined;
}

function judgeSeen(seen: Seen, { clusterId, caHashes, nodes }: Evidence): Verdict {
  const { identity, marker, pool, role } = seen;
  if (marker === "unreadable") return { problem: describeOwner(undefined) };
  if (marker && marker.cluster !== clusterId) return { problem: `${describeOwner(marker)} Take it off the list.` };
  if (seen.caHash && !caHashes.includes(seen.caHash))
    return { problem: "It holds the CA of another cluster. Take it off the list." };
  if (!seen.caHash || seen.membership === "outside") return {};

  const node = nodes?.find(({ metadata }) => metadata.name === identity.name);
  const joined = !marker || seen.membership === "member";
  if (nodes && !node && !marker)
    return { warning: "It has no Node, so it is left out. To make it a spare, run `kubeadm reset` there." };
  // A join that broke off this early is undone when the machine is next claimed.
  if (!node && !joined) return {};
  const problem = misfitOf(seen, node);
  if (problem) return { problem };

  const nodeAddress = seen.api?.address ?? (node && addressesOf(node, "InternalIP")[0]) ?? identity.nodeAddress;
  const member: Member = {
    ...identity,
    nodeAddress,
    interface: seen.interfaces.find(({ address }) => address === nodeAddress)?.name ?? identity.interface,
    pool,
    role,
    joined,
    ...(!seen.prepared && { adopted: true }),
    ...(seen.prepared && seen.stopped && { maintenance: "stopped" }),
  };
  if (!joined) return { member, warning: "Its join was interrupted, and is done again." };
  return { member, warning: nodes && !node ? "Its Node is missing: run `kubewright heal`." : undefined };
}

/** A dead or rebuilt machine stays a member for as long as it has a Node, so that heal can mend or replace it. */
function judgeAbsent(sighting: Sighting, { nodes, previous }: Evidence, taken: Member[]): Verdict {
  const { machine, pool, role } = sighting;
  const before = previous.find(({ address }) => address === machine.address);
  const own = isSeen(sighting) ? sighting.identity.nodeAddress : undefined;
  const names = [splitAddress(machine.address)?.host, machine.nodeAddress, machine.nodeName, before?.nodeAddress, own];
  const node = nodes
    ?.filter(({ metadata }) => !taken.some(({ name }) => name === metadata.name))
    .find((each) => [each.metadata.name, ...addressesOf(each)].some((name) => names.includes(name)));
  const trouble = isSeen(sighting) ? "It has been reset or rebuilt." : sighting.silence;
  if (!node) {
    if (isSeen(sighting)) return {};
    return nodes ? { warning: `${trouble} It has no Node, so it counts as a spare.` } : { problem: trouble };
  }
  const { name } = node.metadata;
  if (!isSeen(sighting) && isReady(node))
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

export function drawRoster(sightings: Sighting[], evidence: Evidence): Roster {
  const listed = sightings.filter(({ machine }) => !evidence.replaced.some((old) => old.address === machine.address));
  const own = listed.map((sighting): Verdict => (isSeen(sighting) ? judgeSeen(sighting, evidence) : {}));
  const present = own.flatMap(({ member }) => member ?? []);
  const roster: Roster = { members: [], problems: [], warnings: [] };
  listed.forEach((sighting, index) => {
    const undecided = Object.keys(own[index]!).length === 0;
    const { member, problem, warning } = undecided ? judgeAbsent(sighting, evidence, present) : own[index]!;
    const { address } = sighting.machine;
    const twin = member && roster.members.find(({ name }) => name === member.name);
    if (twin) roster.problems.push(`${address}: It is the Node ${twin.name}, as ${twin.address} is. List it once.`);
    else if (member) roster.members.push(member);
    if (problem) roster.problems.push(`${address}: ${problem}`);
    if (warning) roster.warnings.push(`${address}: ${warning}`);
  });

  // A refused machine has no member, and its Node is no further problem.
  const accounted = [...roster.members, ...listed.filter(isSeen).map(({ identity }) => identity)];
  for (const node of evidence.nodes ?? []) {
    const { name } = node.metadata;
    if (accounted.some((each) => each.name === name) || roster.problems.some((text) => text.includes(`Node ${name}`)))
      continue;
    const what = `The Node ${name} (${addressesOf(node, "InternalIP")[0] ?? "no address"})`;
    if (isControlPlane(node)) roster.problems.push(`${what} is a master: add it to master_hosts.`);
    else roster.warnings.push(`${what} is on no listed machine, so this deployment leaves it alone.`);
  }
  return roster;
}
