/** The volumes whose data is on one node's own disk, and which the cluster therefore loses with that machine. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { KubewrightError, unlessFails } from "../errors.js";
import { lines, sh } from "../ssh/shell.js";
import { drainOptions } from "./drain.js";
import { ASK_ONCE } from "./drain-losses.js";
import { type ControlOptions, hasControl, listItems } from "./kubectl.js";

interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface PersistentVolume {
  metadata: { name: string };
  spec: {
    storageClassName?: string;
    capacity?: { storage?: string };
    claimRef?: { namespace: string; name: string };
    hostPath?: { path: string };
    local?: { path: string };
    csi?: object;
    nodeAffinity?: {
      required?: { nodeSelectorTerms: { matchExpressions?: Requirement[]; matchFields?: Requirement[] }[] };
    };
  };
  status?: { phase?: string };
}

export interface LocalVolume {
  /** Its claim, or else its own name, and its size. */
  title: string;
  storageClass?: string;
  node: string;
  /** Absent where only a CSI driver knows where the data is. */
  path?: string;
}

/** A CSI driver for local disks has a label of its own, such as topology.topolvm.io/node or openebs.io/nodename. */
const NODE_KEY = /^metadata\.name$|\/(hostname|node|nodename|nodeid)$/;

/** A volume that several nodes can reach, such as one on a shared file system, outlives each of them. */
function onlyNodeOf({ spec }: PersistentVolume): string | undefined {
  const nodes = (spec.nodeAffinity?.required?.nodeSelectorTerms ?? []).flatMap(
    ({ matchExpressions = [], matchFields = [] }) =>
      [...matchExpressions, ...matchFields].find(({ key, operator }) => NODE_KEY.test(key) && operator === "In")
        ?.values ?? [undefined],
  );
  return new Set(nodes).size === 1 ? nodes[0] : undefined;
}

/** One that has never been claimed holds nothing. */
export function localVolumesIn(volumes: PersistentVolume[]): LocalVolume[] {
  return volumes.flatMap((volume) => {
    const { claimRef, capacity, hostPath, local, csi, storageClassName: storageClass } = volume.spec;
    const [node, path] = [onlyNodeOf(volume), (hostPath ?? local)?.path];
    if (!node || !(path ?? csi) || !claimRef) return [];
    const name = volume.status?.phase === "Bound" ? `${claimRef.namespace}/${claimRef.name}` : volume.metadata.name;
    return { title: capacity?.storage ? `${name} (${capacity.storage})` : name, storageClass, node, path };
  });
}

/** It asks also with `storage` off, since a chart or the user may have made such volumes. */
export async function listLocalVolumes(cluster: Cluster, options?: ControlOptions): Promise<LocalVolume[]> {
  if (!cluster.record.initialised || !(await hasControl(cluster))) return [];
  return localVolumesIn(await listItems(cluster, "list the volumes", "/api/v1/persistentvolumes", options));
}

export const nameVolumes = (volumes: LocalVolume[]): string =>
  volumes
    .map(({ title }) => title)
    .sort()
    .join(", ");

/** Picks those of a machine's volumes that would be lost. */
type Choice = (node: ClusterNode, volumes: LocalVolume[]) => LocalVolume[] | Promise<LocalVolume[]>;

const all: Choice = (_node, volumes) => volumes;

/**
 * A reset and a new join keep the folders. A spare, or a machine that was rebuilt, does not have them. A volume without
 * a path cannot be looked for, and so counts as lost.
 */
export const lostInHeal: Choice = async ({ host }, volumes) => {
  if (await host.probe()) return volumes;
  const script = lines(volumes.map(({ path }, index) => path !== undefined && sh`[ -e ${path} ] || echo ${index}`));
  const missing = (await host.run("look for its local volumes", script)).split("\n");
  return volumes.filter(({ path }, index) => path === undefined || missing.includes(String(index)));
};

async function lossOn(node: ClusterNode, volumes: LocalVolume[], choose: Choice): Promise<string[]> {
  const { address, name } = node.member;
  const own = volumes.filter((volume) => volume.node === name);
  const lost = own.length > 0 ? await choose(node, own) : [];
  return lost.length > 0 ? [`${address}: the cluster loses these local volumes: ${nameVolumes(lost)}.`] : [];
}

/** A sentence for each machine that has any, for the user to agree to. */
export async function volumeLosses(nodes: ClusterNode[], choose = all): Promise<string[]> {
  if (nodes.length === 0) return [];
  const volumes = await unlessFails(listLocalVolumes(nodes[0]!.cluster, ASK_ONCE));
  if (!volumes) return ["The local volumes that the cluster would lose could not be listed."];
  return (await Promise.all(nodes.map((node) => lossOn(node, volumes, choose)))).flat();
}

/** For a step that nobody was asked about. With `force`, it logs the loss and lets the step go on. */
export async function refuseVolumeLoss(node: ClusterNode, advice: string, choose = all): Promise<void> {
  const { cluster, member } = node;
  if (drainOptions(cluster.ctx).force) {
    for (const loss of await volumeLosses([node], choose)) cluster.ctx.logger.warn(loss);
    return;
  }
  const [loss] = await lossOn(node, await listLocalVolumes(cluster), choose);
  if (!loss) return;
  throw new KubewrightError({
    code: "volume-loss-refused",
    host: member.address,
    message: `It keeps its place in the cluster, because nobody has agreed to this loss.\n  ${loss}`,
    advice,
  });
}
