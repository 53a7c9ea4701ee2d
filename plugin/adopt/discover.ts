/** Builds a draft of the cluster's record from what the machines and the API say. It changes nothing. */
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import semver from "semver";
import { Cluster } from "../cluster/cluster.js";
import { locateExisting } from "../lifecycle/existing.js";
import { acceptRevision } from "../kubernetes/lock.js";
import { isReady, type KubeNode, listNodes, nodeOf } from "../kubernetes/nodes.js";
import { emptyRecord, type Frozen, type Member, membersOf } from "../cluster/record.js";
import type { Context, Properties } from "../context.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { API_PORT, parseEndpoint, type Endpoint } from "../settings/ranges.js";
import { inherit, isDualStackCluster } from "./inherit.js";
import { findMembers, type MemberList } from "./members.js";
import { inspectListedMachines, isReachable, type ListedMachine, markersOf, type ReachableMachine } from "./inspect.js";
import { readApplied, readStored } from "./stored.js";
import { findDropped, unlistedNodes } from "./dropped.js";
import { withSavedFacts } from "./saved-state.js";
import { POOL_LABEL } from "../kubernetes/labels.js";
import type { Lease } from "../kubernetes/lease.js";
import { cordonedByUs } from "../kubernetes/drain.js";
import { addonsWanted } from "../kubeadm/config.js";
import { valueAt } from "../settings/kubeadm-documents.js";
import { documentOf } from "../settings/kubeadm-inputs.js";

export interface Discovery extends MemberList {
  /** The cluster under a record that is not stored anywhere. Its machines are by address, not yet by Host instance. */
  draft: Cluster;
  /** The addresses of the members that answered. */
  present: string[];
  /** Those among them that have no marker yet. */
  unmarked: string[];
  /** As kubeadm's configuration has it. */
  clusterName?: string;
  /** The inputs in the saved state. */
  inputs?: string;
}

type Findings = MemberList & Pick<Discovery, "clusterName" | "inputs">;

export const runsControlPlane = ({ role, api, caHash }: ReachableMachine): boolean =>
  role === "master" && api !== undefined && caHash !== undefined;

/** An adopt that fails must leave the stored record alone, or an outdated state would pass for a current one. */
function draftOf({ ctx, requested, pools, record: old }: Cluster): Cluster {
  const record = { ...emptyRecord(), lock: { revisions: [...old.lock.revisions] } };
  const properties: Properties = { record };
  const inMemory: Context = {
    ...ctx,
    readTarget: () => Promise.resolve(structuredClone(properties)),
    updateTarget: (_id, change) => Promise.resolve(change(properties)),
  };
  return new Cluster(inMemory, "draft", requested, pools, record);
}

function refuse(problems: string[]): KubewrightError {
  return new KubewrightError({
    code: "cannot-adopt",
    message: ["The cluster cannot be adopted.", ...problems].join("\n  "),
    advice: "No machine was changed.",
  });
}

function nothingFound(what: string, entries: ListedMachine[]): KubewrightError {
  const silent = entries.flatMap((each) => (isReachable(each) ? [] : [`${each.machine.address}: ${each.unreachable}`]));
  return new KubewrightError({
    code: "nothing-to-adopt",
    message: [what, ...silent].join("\n  "),
    advice: "Check the lists of machines and `ssh`. A new cluster is made with `kubewright install`.",
  });
}

const byAddress = (members: Member[]) => Object.fromEntries(members.map((member) => [member.address, member]));

async function discoverCluster(
  cluster: Cluster,
  draft: Cluster,
  entries: ListedMachine[],
  withDropped: boolean,
): Promise<Findings> {
  const running = entries.filter(isReachable).filter(runsControlPlane);
  if (running.length === 0) throw nothingFound("No machine in master_hosts runs a control plane.", entries);
  const caHashes = [running[0]!.caHash!];
  if (cluster.record.initialised && !cluster.record.caHashes.some((hash) => caHashes.includes(hash))) {
    const { deploymentId } = cluster.ctx;
    throw refuse([
      `${running[0]!.machine.address} is of another cluster than ${deploymentId}: choose another name with -d.`,
    ]);
  }
  const masters = running.filter(({ caHash }) => caHash === caHashes[0]);
  const odd = masters.filter(({ api }) => api?.port !== API_PORT);
  const [marker] = markersOf(masters);
  const facts = { caHashes, previous: membersOf(cluster.record) };
  if (odd.length > 0)
    throw refuse(findMembers(odd, { ...facts, clusterId: marker?.cluster ?? "", replaced: [] }).problems);

  const routes = masters.map(({ identity, api, pool, role }) => ({
    ...identity,
    nodeAddress: api!.address,
    pool,
    role,
    joined: true,
  }));
  await draft.change((record) => void (record.machines = byAddress(routes)));
  // The revision is read first: a change that comes during the rest then leaves this state out of date, as it should.
  const lease = await acceptRevision(draft).catch((error: unknown) => {
    if (!isKubewrightError(error, "api-unavailable")) throw error;
    const advice = "Bring the control plane back, or rebuild it with `kubewright restore BLUEPRINT -i INPUTS`.";
    throw new KubewrightError({ ...error.problem, advice });
  });
  const [stored, nodes] = await Promise.all([readStored(draft, marker?.cluster), listNodes(draft)]);

  const id = marker?.cluster ?? stored.uid;
  const saved = stored.saved?.record.id === id ? stored.saved : undefined;
  const isComplete = saved !== undefined && saved.revision === draft.record.lock.seen;
  const savedMembers = saved ? membersOf(saved.record) : [];
  const previous = isComplete ? savedMembers : [...savedMembers, ...facts.previous];
  const dualStack = isDualStackCluster(stored.documents);
  const known = { caHashes, previous, clusterId: id, nodes, dualStack, replaced: stored.replaced };
  const { members: dropped, unknown } = withDropped
    ? await findDropped(cluster, findMembers(entries, known).members, known, { isComplete })
    : { members: [], unknown: [] };
  const list = findMembers(entries, { ...known, dropped });
  list.members = list.members.map((member) =>
    isComplete ? withSavedFacts(member, savedMembers) : withInterruptedUpgrade(member, nodes, lease),
  );
  const network = marker?.network ?? "none";
  // During a move, keepalived may already run while the cluster still has another endpoint.
  const named = valueAt(documentOf(stored.documents, "ClusterConfiguration"), "controlPlaneEndpoint");
  const keepsVirtualIp = masters.some(({ virtualIps }) =>
    virtualIps.includes(parseEndpoint(String(named))?.host ?? ""),
  );
  const found = inherit(stored.documents, { network, keepsVirtualIp }, cluster.requested);
  if (!("frozen" in found) || found.problems.length > 0) throw refuse([...found.problems, ...list.problems]);
  if (unknown.length > 0 && list.problems.length === 0) throw unlistedNodes(unknown);
  // An inventory does not say which deployment made it, so where another has added workers, none is taken on trust.
  const isShared = nodes.some(
    ({ metadata }) => metadata.labels?.[POOL_LABEL] && !list.members.some(({ name }) => name === metadata.name),
  );
  const pools = [...cluster.pools.map(({ name }) => name), ...list.members.map(({ pool }) => pool)];
  const applied = isComplete || isShared ? {} : await readApplied(draft, pools);
  await draft.change((record) => {
    const { version } = found;
    const ours = marker !== undefined && !stored.inherited;
    const published = ours && publishedMaster(found.frozen, list.members, saved?.record.frozen ?? cluster.requested);
    const frozen = (isComplete && saved.record.frozen) || {
      ...found.frozen,
      ...(published && { control_plane_endpoint: "" }),
    };
    const { appliedSets, ingressPorts, ingressPools } = cluster.record;
    const { lock, machines } = record;
    Object.assign(record, { appliedSets, ingressPorts, ingressPools }, saved?.record, applied, { lock, machines });
    if (published && !isComplete) Object.assign(record, { balanced: true, endpoint: published });
    // The workflow that did not save its state may have stopped halfway through a move.
    if (saved?.record.frozen && !isDeepStrictEqual(frozen, saved.record.frozen)) record.endpointMoved = true;
    // An unfinished restore turns guards off, so it counts only if nothing has happened since.
    if (!isComplete && record.restore?.pending.length) delete record.restore;
    const { replaced, inherited = marker ? undefined : stored.documents } = stored;
    const fenced = replaced.map(({ name }) => name).filter((name) => !list.members.some((m) => m.name === name));
    Object.assign(record, { id, initialised: true, caHashes, frozen, version, inherited, replaced, fenced });
    // Before the network, no node has ever been Ready, and no worker has joined.
    record.networkApplied ||=
      inherited !== undefined || network === "none" || nodes.length > masters.length || nodes.some(isReady);
    // A first install that was killed has saved no state, and may have left CoreDNS with one replica.
    const wasKilled = !saved && lease?.spec.holderIdentity?.startsWith("install ") && stored.dnsReplicas === 1;
    if (!record.networkApplied || wasKilled) record.dnsHeldBack = addonsWanted(draft).dns;
  });
  const clusterName = valueAt(documentOf(stored.documents, "ClusterConfiguration"), "clusterName") as
    string | undefined;
  return { ...list, clusterName, inputs: saved?.inputs };
}

/** Where the inputs have given no endpoint, the one in kubeadm's configuration is a master that kubewright chose. */
function publishedMaster(found: Frozen, members: Member[], given: Frozen): Endpoint | undefined {
  const endpoint = given.control_plane_endpoint ? undefined : parseEndpoint(found.control_plane_endpoint);
  return members.some(({ nodeAddress }) => nodeAddress === endpoint?.host) ? endpoint : undefined;
}

/** An upgrade that was killed has not released the Lease, and has left the node that it was working on cordoned. */
function withInterruptedUpgrade(member: Member, nodes: KubeNode[], lease?: Lease): Member {
  const node = nodeOf(nodes, member);
  const wasUpgrading = lease?.spec.holderIdentity?.startsWith("upgrade ") && node && cordonedByUs(node);
  return wasUpgrading && !member.maintenance ? { ...member, unfinished: "upgrade" } : member;
}

/** For a deployment that only adds workers to a cluster made elsewhere. */
async function discoverWorkers(cluster: Cluster, draft: Cluster, entries: ListedMachine[]): Promise<MemberList> {
  const located = await locateExisting(cluster, { joined: true });
  const joined = entries.filter(isReachable).filter(({ caHash = "" }) => located.caHashes.includes(caHash));
  if (joined.length === 0) throw nothingFound("No listed machine has joined that cluster.", entries);
  const id = markersOf(joined)[0]?.cluster ?? (cluster.record.id || randomUUID());
  const replaced = cluster.record.id === id ? cluster.record.replaced : [];
  const [version] = semver.sort(joined.flatMap(({ kubeletVersion }) => kubeletVersion ?? []));
  await draft.change((record) => Object.assign(record, located, { id, initialised: true, version, replaced }));
  return findMembers(entries, { clusterId: id, caHashes: located.caHashes, replaced, previous: [] });
}

/** `withDropped` also finds the members that are on no list. Without it, such a worker is left alone. */
export async function discover(
  cluster: Cluster,
  { entries, withDropped = false }: { entries?: ListedMachine[]; withDropped?: boolean } = {},
): Promise<Discovery> {
  const draft = draftOf(cluster);
  entries ??= await inspectListedMachines(cluster);
  const list = await (cluster.requested.existing
    ? discoverWorkers(cluster, draft, entries)
    : discoverCluster(cluster, draft, entries, withDropped));
  if (list.problems.length > 0) throw refuse(list.problems);
  await draft.change((record) => void (record.machines = byAddress(list.members)));
  const present = entries
    .filter(isReachable)
    .filter(({ machine, caHash }) => caHash && machine.address in draft.record.machines);
  const addresses = (some: ReachableMachine[]): string[] => some.map(({ machine }) => machine.address);
  return {
    ...list,
    draft,
    present: addresses(present),
    unmarked: addresses(present.filter(({ marker }) => !marker)),
  };
}

/** How many machines of each pool are members. */
export function countsOf({ draft, members }: Discovery): Record<string, number> {
  return Object.fromEntries(draft.pools.map(({ name }) => [name, members.filter(({ pool }) => pool === name).length]));
}
