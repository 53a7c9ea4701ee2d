/**
 * The machines of a scale-out that a Cloudify Manager has rolled back. It drops the new instances without uninstalling
 * them. The bridge notes which those are, and the record still has their machines.
 */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { clusterGoes, prepareToLeave, removeMaster, removeWorker, resetMember } from "./leave.js";
import { withLock } from "../kubernetes/lock.js";
import { inTurn } from "../cluster/turns.js";
import { adjustToDeparture, releaseMachine } from "./unclaim.js";
import { allFinished } from "../async/wait.js";

export async function abandonedNodes(cluster: Cluster): Promise<ClusterNode[]> {
  const { bridge } = (await cluster.ctx.readTarget(cluster.instanceId)) as { bridge?: { abandoned?: string[] } };
  return (bridge?.abandoned ?? []).flatMap((id) => cluster.node(id) ?? []);
}

export async function isAbandoned({ cluster, hostId }: ClusterNode): Promise<boolean> {
  return (await abandonedNodes(cluster)).some((node) => node.hostId === hostId);
}

async function remove(node: ClusterNode): Promise<void> {
  node.cluster.ctx.logger.info(`Removing ${node.member.address}, which a failed scale-out has left behind`);
  await prepareToLeave(node);
  if (clusterGoes(node)) await resetMember(node);
  else await (node.member.role === "master" ? removeMaster(node) : removeWorker(node));
  await releaseMachine(node);
  await adjustToDeparture(node);
}

/** Takes them all out of the cluster, and makes them spares again. */
export async function removeAbandoned(cluster: Cluster): Promise<void> {
  if ((await abandonedNodes(cluster)).length === 0) return;
  async function removeAll(): Promise<void> {
    // The join that failed must not halt the masters that now leave.
    await cluster.change(({ turns }) => void delete turns.masters?.failed);
    const nodes = await abandonedNodes(cluster);
    await allFinished(nodes.filter(({ member }) => member.role === "worker").map(remove));
    for (const node of nodes.filter(({ member }) => member.role === "master")) await remove(node);
  }
  await withLock(cluster, () => inTurn(cluster, "abandoned", removeAll, { independent: true }));
}
