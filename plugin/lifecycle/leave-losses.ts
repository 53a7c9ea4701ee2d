/** Describes what a scale-in, a reclaim or an uninstall destroys, and which copies of the cluster's data it leaves. */
import * as z from "zod";
import { addonLosses } from "../addons/losses.js";
import { Answers } from "../host/system/answers.js";
import { parseSettings } from "../settings/parse.js";
import { words } from "../settings/values.js";
import type { Host } from "../ssh/host.js";
import { sh } from "../ssh/shell.js";
import { type Cluster, type ClusterNode, isNamed } from "../cluster/cluster.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { ASK_ONCE, drainLosses } from "../kubernetes/drain-losses.js";
import { unlessFails } from "../errors.js";
import { listNodes } from "../kubernetes/nodes.js";
import { REPLACED } from "../kubeadm/etcd-data.js";
import { OUR_SNAPSHOTS, SNAPSHOTS } from "../host/system/snapshots.js";
import { isBalanced } from "../endpoints/endpoints.js";
import { strandedNodes } from "../kubeadm/cluster-endpoint.js";
import { lostInHeal, volumeLosses } from "../kubernetes/local-volumes.js";

const printCopies = sh`find ${SNAPSHOTS} -name ${OUR_SNAPSHOTS.text} -printf 'snapshot %f\n' 2>/dev/null || true
  find ${REPLACED} -mindepth 1 -maxdepth 1 -printf 'replaced %f\n' 2>/dev/null || true`;

const keepsAll = (address: string, why: string): string =>
  `${address} ${why}, so it cannot be wiped. It keeps the cluster's keys and Secrets that it holds.`;

/** The copies of the cluster's data that the machine's release deletes. */
async function copiesOn({ host }: { host: Host }): Promise<string[]> {
  const { address } = host;
  const output = (await host.probe()) ? undefined : await unlessFails(host.run("look for snapshots", printCopies));
  if (output === undefined) return [keepsAll(address, "does not answer")];
  const found = new Answers(output);
  const snapshots = found.all("snapshot").length;
  return [
    snapshots > 0 && `${address}: ${snapshots} etcd snapshot(s) in ${SNAPSHOTS} are deleted.`,
    found.has("replaced") && `${address}: the data that restores have set aside in ${REPLACED} is deleted.`,
  ].filter((sentence) => sentence !== false);
}

async function objectsOf(cluster: Cluster, instances: string[]): Promise<string[]> {
  if (!cluster.record.appliedSets?.length || !(await hasControl(cluster))) return [];
  const answers = await unlessFails(listNodes(cluster, ASK_ONCE));
  const losses = answers && (await unlessFails(addonLosses(cluster, instances)));
  return losses ?? ["The add-ons' objects that would be deleted could not be listed."];
}

async function strandedBy(cluster: Cluster, nodes: ClusterNode[]): Promise<string[]> {
  const isPublished = nodes.some(({ member }) => member.nodeAddress === cluster.record.endpoint?.host);
  if (!isPublished || !isBalanced(cluster)) return [];
  const stranded = await unlessFails(strandedNodes(cluster, ASK_ONCE));
  return stranded ?? ["The nodes that someone else has joined, which would lose the API, could not be listed."];
}

/** The losses when machines or add-ons leave a cluster that keeps running. */
export async function leavingLosses(cluster: Cluster, nodes: ClusterNode[], instances: string[]): Promise<string[]> {
  const losses = [
    volumeLosses(nodes),
    drainLosses(nodes),
    objectsOf(cluster, instances),
    strandedBy(cluster, nodes),
    ...nodes.map(copiesOn),
  ];
  return (await Promise.all(losses)).flat();
}

/** The losses of a heal that is forced. */
export const healLosses = (_cluster: Cluster, nodes: ClusterNode[]): Promise<string[]> =>
  volumeLosses(nodes, lostInHeal);

export async function reclaimLosses(cluster: Cluster): Promise<string[]> {
  const { machines } = parseSettings(z.object({ machines: words }), cluster.ctx.inputs);
  const chosen = cluster.record.replaced.filter((old) => isNamed(old, machines));
  return (await Promise.all(chosen.map(({ address }) => copiesOn({ host: cluster.host(address) })))).flat();
}

export async function uninstallLosses(cluster: Cluster, nodes: ClusterNode[], instances: string[]): Promise<string[]> {
  const { record, settings } = cluster;
  const { endpoints } = settings.external_etcd;
  const issued = record.issued ?? [];
  return [
    ...(settings.existing
      ? await leavingLosses(cluster, nodes, instances)
      : (await Promise.all([volumeLosses(nodes), ...nodes.map(copiesOn)])).flat()),
    issued.length > 0 && `The issued kubeconfigs in these secrets are deleted: ${issued.join(", ")}.`,
    ...record.replaced.map(({ address }) => keepsAll(address, "was replaced and has not been reclaimed")),
    endpoints.length > 0 && `The external etcd at ${endpoints.join(", ")} keeps the cluster's data, Secrets included.`,
    nodes.length > 0 &&
      "Backup archives, images, and the files that pods wrote to hostPath or local volumes are not deleted.",
  ].filter((sentence) => sentence !== false);
}
