/** Finds out, changing nothing, what record a deployment's machines call for. */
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
import { drawRoster, type Roster } from "./roster.js";
import { isSeen, type Seen, type Sighting, sightMachines } from "./sighting.js";
import { readStored } from "./stored.js";

export interface Discovery extends Roster {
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

function nothingFound(what: string, sightings: Sighting[]): KubewrightError {
  const silent = sightings.flatMap((each) => (isSeen(each) ? [] : [`${each.machine.address}: ${each.silence}`]));
  return new KubewrightError({
    code: "nothing-to-adopt",
    message: [what, ...silent].join("\n  "),
    advice: "Check the lists of machines and `ssh`. A new cluster is made with `kubewright install`.",
  });
}

const markersOf = (seen: Seen[]): Marker[] => seen.flatMap(({ marker }) => (typeof marker === "object" ? marker : []));
const byAddress = (members: Member[]) => Object.fromEntries(members.map((member) => [member.address, member]));

async function discoverCluster(cluster: Cluster, draft: Cluster, sightings: Sighting[]): Promise<Roster> {
  const running = sightings.filter(isSeen).filter(({ role, api, caHash }) => role === "master" && api && caHash);
  if (running.length === 0) throw nothingFound("No machine in master_hosts runs a control plane.", sightings);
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
  const evidence = { caHashes, previous: membersOf(cluster.record) };
  if (odd.length > 0)
    throw refuse(drawRoster(odd, { ...evidence, clusterId: marker?.cluster ?? "", replaced: [] }).problems);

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
  const roster = drawRoster(sightings, { ...evidence, clusterId: id, nodes, replaced: stored.replaced });
  const network = (marker?.network ?? "none") as Settings["network"];
  const keepsVirtualIp = masters.some((master) => master.keepsVirtualIp);
  const found = inherit(stored.documents, { network, keepsVirtualIp }, cluster.requested);
  if (!("frozen" in found) || found.problems.length > 0) throw refuse([...found.problems, ...roster.problems]);
  await draft.change((record) => {
    const { frozen, version } = found;
    const { replaced, inherited = marker ? undefined : stored.documents } = stored;
    const fenced = replaced.map(({ name }) => name).filter((name) => !roster.members.some((m) => m.name === name));
    Object.assign(record, { id, initialised: true, caHashes, frozen, version, inherited, replaced, fenced });
    // Before the network, no node has ever been Ready, and no worker has joined.
    record.networkApplied =
      inherited !== undefined || network === "none" || nodes.length > masters.length || nodes.some(isReady);
  });
  return roster;
}

/** For a deployment that only adds workers to a cluster made elsewhere. */
async function discoverWorkers(cluster: Cluster, draft: Cluster, sightings: Sighting[]): Promise<Roster> {
  const located = await locateExisting(cluster, { joined: true });
  const joined = sightings.filter(isSeen).filter(({ caHash = "" }) => located.caHashes.includes(caHash));
  if (joined.length === 0) throw nothingFound("No listed machine has joined that cluster.", sightings);
  const id = markersOf(joined)[0]?.cluster ?? (cluster.record.id || randomUUID());
  const replaced = cluster.record.id === id ? cluster.record.replaced : [];
  const [version] = semver.sort(joined.flatMap(({ kubeletVersion }) => kubeletVersion ?? []));
  await draft.change((record) => Object.assign(record, located, { id, initialised: true, version, replaced }));
  return drawRoster(sightings, { clusterId: id, caHashes: located.caHashes, replaced, previous: [] });
}

export async function discover(cluster: Cluster): Promise<Discovery> {
  const draft = draftOf(cluster);
  const sightings = await sightMachines(cluster);
  const roster = await (cluster.requested.existing ? discoverWorkers : discoverCluster)(cluster, draft, sightings);
  if (roster.problems.length > 0) throw refuse(roster.problems);
  await draft.change((record) => void (record.machines = byAddress(roster.members)));
  const present = sightings
    .filter(isSeen)
    .filter(({ machine, caHash }) => caHash && machine.address in draft.record.machines);
  const addresses = (some: Seen[]): string[] => some.map(({ machine }) => machine.address);
  return {
    ...roster,
    draft,
    present: addresses(present),
    unmarked: addresses(present.filter(({ marker }) => !marker)),
  };
}

/** How many machines of each pool are members. */
export function countsOf({ draft, members }: Discovery): Record<string, number> {
  return Object.fromEntries(draft.pools.map(({ name }) => [name, members.filter(({ pool }) => pool === name).length]));
}
