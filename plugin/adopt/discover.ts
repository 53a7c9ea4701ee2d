/** Builds a draft of the cluster's record from what the machines and the API say. It changes nothing. */
import { randomUUID } from "node:crypto";
import semver from "semver";
import { Cluster } from "../cluster/cluster.js";
import { locateExisting } from "../lifecycle/existing.js";
import { acceptRevision } from "../kubernetes/lock.js";
import { isReady, listNodes } from "../kubernetes/nodes.js";
import { emptyRecord, type Member, membersOf } from "../cluster/record.js";
import type { Context, Properties } from "../context.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import type { Marker } from "../host/system/marker.js";
import type { Settings } from "../settings/cluster.js";
import { API_PORT } from "../settings/ranges.js";
import { inherit } from "./inherit.js";
import { findMembers, type MemberList } from "./members.js";
import { isReachable, type ReachableMachine, type ListedMachine, inspectListedMachines } from "./inspect.js";
import { readStored } from "./stored.js";

export interface Discovery extends MemberList {
  /** The cluster under a record that is not stored anywhere. Its machines are by address, not yet by Host instance. */
  draft: Cluster;
  /** The addresses of the members that answered. */
  present: string[];
  /** Those among them that have no marker yet. */
  unmarked: string[];
}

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

const markersOf = (inspected: ReachableMachine[]): Marker[] =>
  inspected.flatMap(({ marker }) => (typeof marker === "object" ? marker : []));
const byAddress = (members: Member[]) => Object.fromEntries(members.map((member) => [member.address, member]));

async function discoverCluster(cluster: Cluster, draft: Cluster, entries: ListedMachine[]): Promise<MemberList> {
  const running = entries.filter(isReachable).filter(({ role, api, caHash }) => role === "master" && api && caHash);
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
  await acceptRevision(draft).catch((error: unknown) => {
    if (!isKubewrightError(error, "api-unavailable")) throw error;
    const advice = "Bring the control plane back, or rebuild it with `kubewright restore BLUEPRINT -i INPUTS`.";
    throw new KubewrightError({ ...error.problem, advice });
  });
  const [stored, nodes] = await Promise.all([readStored(draft, marker?.cluster), listNodes(draft)]);

  const id = marker?.cluster ?? stored.uid;
  const list = findMembers(entries, { ...facts, clusterId: id, nodes, replaced: stored.replaced });
  const network = (marker?.network ?? "none") as Settings["network"];
  const keepsVirtualIp = masters.some((master) => master.keepsVirtualIp);
  const found = inherit(stored.documents, { network, keepsVirtualIp }, cluster.requested);
  if (!("frozen" in found) || found.problems.length > 0) throw refuse([...found.problems, ...list.problems]);
  await draft.change((record) => {
    const { frozen, version } = found;
    const { replaced, inherited = marker ? undefined : stored.documents } = stored;
    const fenced = replaced.map(({ name }) => name).filter((name) => !list.members.some((m) => m.name === name));
    Object.assign(record, { id, initialised: true, caHashes, frozen, version, inherited, replaced, fenced });
    // Before the network, no node has ever been Ready, and no worker has joined.
    record.networkApplied =
      inherited !== undefined || network === "none" || nodes.length > masters.length || nodes.some(isReady);
  });
  return list;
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

export async function discover(cluster: Cluster): Promise<Discovery> {
  const draft = draftOf(cluster);
  const entries = await inspectListedMachines(cluster);
  const list = await (cluster.requested.existing ? discoverWorkers : discoverCluster)(cluster, draft, entries);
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
