/** The steps by which `kubeadm.locate` finds a deployment's own cluster. None of them changes a machine. */
import type { Cluster } from "../cluster/cluster.js";
import { frozenOf, joinedMasters, type Member, membersOf, unchangeable } from "../cluster/record.js";
import { KubewrightError, unlessFails } from "../errors.js";
import { Answers } from "../host/system/answers.js";
import { describeOwner, parseMarker, printMarker } from "../host/system/marker.js";
import { ASK_ONCE } from "../kubernetes/drain-losses.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { isUpToDate } from "../kubernetes/lock.js";
import { listNodes, nodeOf } from "../kubernetes/nodes.js";
import { sparesOf } from "../lifecycle/assign.js";
import { readSecret } from "../secrets/cluster-secrets.js";
import { inspectMachine, isReachable, type ReachableMachine } from "./inspect.js";
import type { FoundCluster } from "./location.js";

const isListed = ({ pools }: Cluster, { address, pool }: Member): boolean =>
  pools.some(({ name, machines }) => name === pool && machines.some((machine) => machine.address === address));

function foreign(message: string, advice: string, host?: string): KubewrightError {
  return new KubewrightError({ code: "foreign-cluster", host, message, advice: `${advice} No machine was changed.` });
}

/** Whether this state's record is the cluster's latest. It refuses while another operator is at work. */
export async function isCurrent(cluster: Cluster): Promise<boolean> {
  const { record, settings } = cluster;
  if (!record.initialised) return false;
  if (settings.existing) return isUpToDate(cluster);
  for (const { address } of joinedMasters(record).filter((master) => isListed(cluster, master))) {
    const host = cluster.host(address);
    if (await host.probe()) continue;
    // Another operator's uninstall leaves no Lease that could tell of it.
    const marker = parseMarker(new Answers(await host.run("read its marker", printMarker)).text("marker"));
    if (marker?.cluster === record.id)
      return (await isUpToDate(cluster)) && (await readSecret(cluster, "kubeconfig")) !== undefined;
  }
  return false;
}

/** Whether a member that seems to be dropped is listed under another address, such as its host name. */
export async function hasNewAddress(cluster: Cluster): Promise<boolean> {
  const unlisted = membersOf(cluster.record).filter((member) => member.joined && !isListed(cluster, member));
  if (unlisted.length === 0) return false;
  const spares = await Promise.all(
    cluster.pools.flatMap((pool) => sparesOf(cluster, pool).map((machine) => inspectMachine(cluster, pool, machine))),
  );
  return spares
    .filter(isReachable)
    .some(({ membership, identity }) => membership === "member" && unlisted.some(({ name }) => name === identity.name));
}

/** For a state that knows a cluster, when the listed machines are in none. Installing would make a second one. */
export function clusterMissing({ ctx, record }: Cluster): KubewrightError {
  const masters = membersOf(record, "master").map(({ address }) => address);
  return new KubewrightError({
    code: "cluster-missing",
    message: `The cluster of ${ctx.deploymentId} had the masters ${masters.join(", ")}, and no listed machine is in it.`,
    advice: [
      "To replace masters, keep one of them listed until the new ones have joined.",
      "For another cluster, choose another name with -d. To bring this one back, run `kubewright restore`.",
      `If it is gone for good, run: kubewright uninstall ${ctx.deploymentId}`,
    ].join("\n"),
  });
}

/** Refuses a cluster that this deployment did not make or adopt. A state that knows the cluster needs no name to match. */
export function checkOwner({ ctx, record }: Cluster, { marker, machine: { address } }: ReachableMachine): void {
  if (!marker) {
    const advice = "To manage it with kubewright, take it over once with `kubewright adopt`.";
    throw foreign("The machine is in a cluster that kubewright did not make.", advice, address);
  }
  if (marker === "unreadable") throw foreign(describeOwner(undefined), "Upgrade kubewright.", address);
  if (marker.cluster === record.id || (marker.deployment === ctx.deploymentId && !record.initialised)) return;
  const advice =
    marker.deployment === ctx.deploymentId
      ? "This state knows another cluster by that name. If these are the right inputs, use an empty KUBEWRIGHT_HOME."
      : `If these inputs are for that cluster, add -d ${marker.deployment}. Otherwise list other machines.`;
  throw foreign(describeOwner(marker), advice, address);
}

/** Catching up would mark, label and taint a node that someone else has joined, and `plan` catches up too. */
export function checkAllOurs(unmarked: string[]): void {
  if (unmarked.length === 0) return;
  throw foreign(
    `These listed machines are in the cluster, but kubewright did not join them: ${unmarked.join(", ")}.`,
    "Take them off the lists, or take them over with `kubewright adopt`.",
  );
}

/** Many deployments have the default name, so an empty state takes a cluster only under the right cluster_name too. */
export function checkClusterName({ record, requested }: Cluster, found: Cluster, clusterName?: string): void {
  if (found.record.id === record.id || found.record.inherited || !clusterName) return;
  if (clusterName === requested.cluster_name) return;
  throw foreign(
    `The listed masters run the cluster "${clusterName}", and cluster_name is "${requested.cluster_name}".`,
    `If these inputs are for that cluster, set cluster_name: ${clusterName}. To rename it, run \`kubewright adopt\` first.`,
  );
}

export function isInstalled({ record, settings }: Cluster): boolean {
  const isComplete = settings.existing || (record.networkApplied === true && !record.dnsHeldBack);
  return isComplete && membersOf(record).every(({ joined }) => joined);
}

export async function describeCluster(cluster: Cluster, state: FoundCluster["state"]): Promise<FoundCluster> {
  const { record, requested, settings } = cluster;
  const nodes = ((await hasControl(cluster)) && (await unlessFails(listNodes(cluster, ASK_ONCE)))) || [];
  const members = membersOf(record).map((member) => {
    const { address, name, pool, role, joined = false, unfinished } = member;
    const version = nodeOf(nodes, member)?.status.nodeInfo.kubeletVersion.replace(/^v/, "");
    return { address, name, pool, role, joined, version, unfinished, listed: isListed(cluster, member) };
  });
  return {
    state,
    installed: isInstalled(cluster),
    version: settings.kubernetes_version,
    frozen: frozenOf(settings),
    kept: record.inherited ? unchangeable(record).filter((key) => settings[key] !== requested[key]) : [],
    members,
    replaced: record.replaced.map(({ address, name, pool }) => ({ address, name, pool })),
  };
}
