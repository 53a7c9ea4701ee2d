/** How a machine leaves the cluster, in uninstall and in scale. */
import { KubewrightError } from "../errors.js";
import { checkMayLeave, forget, resetMaster } from "../kubeadm/join.js";
import { readMembership } from "../kubeadm/membership.js";
import { resetNode } from "../kubeadm/reset.js";
import { flag } from "../settings/values.js";
import { note, type ClusterNode } from "../cluster/cluster.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { findNode, isReady, lastHeartbeat } from "../kubernetes/nodes.js";
import { drainNode, stopNode } from "./service.js";
import { inTurn } from "../cluster/turns.js";
import { pollFor } from "../async/wait.js";

/** When the whole cluster goes, nothing needs to be moved or told. */
export function clusterGoes({ cluster }: ClusterNode): boolean {
  return cluster.ctx.workflow === "uninstall" && !cluster.settings.existing;
}

/**
 * Returns once the cluster, too, sees the machine as down, which takes it most of a minute. Refuses a machine that
 * only we cannot reach: it would stay in the cluster.
 */
export async function awaitDeath(node: ClusterNode, silence: string): Promise<void> {
  const { cluster, member } = node;
  if (await hasControl(cluster)) {
    const kubeNode = await findNode(node);
    if (!kubeNode || !isReady(kubeNode)) return;
    cluster.ctx.logger.info(
      `${member.address} does not answer. Waiting to see whether the cluster still hears from it`,
    );
    const before = await lastHeartbeat(cluster, kubeNode);
    const seen = await pollFor(cluster.ctx.signal, 240, async () => {
      if (!isReady(await findNode(node))) return "down";
      return (await lastHeartbeat(cluster, kubeNode)) !== before && "alive";
    });
    if (seen === "down") return;
  }
  throw new KubewrightError({
    code: "unreachable-but-ready",
    host: member.address,
    message: `SSH fails (${silence}), but the cluster is not known to see the machine as down. It was not given up.`,
    advice: "Mend the way to it, or power it off, then run the command again.",
  });
}

async function isDead(node: ClusterNode): Promise<boolean> {
  const silence = await node.host.probe();
  if (silence) await awaitDeath(node, silence);
  return silence !== undefined;
}

/** The reversible half of leaving. */
export async function prepareToLeave(node: ClusterNode): Promise<void> {
  const { member } = node;
  if (clusterGoes(node) || !member.joined) return;
  await checkMayLeave(node);
  if (await isDead(node)) return;
  await readMembership(node);
  // A master's kubelet runs until its turn comes: those that leave later must keep their control planes up.
  if (member.role === "master") await drainNode(node);
  else await stopNode(node, { drainFirst: true });
}

export async function leave(node: ClusterNode): Promise<void> {
  const { cluster, member, host } = node;
  const reset = async (): Promise<void> => {
    await readMembership(node);
    await resetNode(host);
  };
  if (clusterGoes(node)) {
    await reset();
    await note(node, { joined: false });
  } else if (member.role === "worker") {
    // The delete operation can be run by itself. Only ignore_failure lets it reset a worker that was not drained.
    if (member.maintenance !== "stopped" && !flag.safeParse(cluster.ctx.parameters.ignore_failure).data)
      await prepareToLeave(node);
    if (!(await isDead(node))) await reset();
    await forget(node);
  } else {
    await inTurn(cluster, "masters", async () => {
      const dead = await isDead(node);
      if (!dead) await readMembership(node);
      await forget(node);
      if (!dead) await resetMaster(node);
    });
  }
}
