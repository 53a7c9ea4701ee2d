/** Takes a node into service and out of it. `stop` is reversible, and `start` undoes it. */
import { startTimers } from "../backup/schedule.js";
import { KubewrightError } from "../errors.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { attachToNetwork, fitNetworkTo } from "../networks/setup.js";
import { sh } from "../ssh/shell.js";
import { equipNode } from "./member-sets.js";
import { type Cluster, note, type ClusterNode } from "../cluster/cluster.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { cordonedByUs, drain, uncordon } from "../kubernetes/drain.js";
import { locateExisting } from "./existing.js";
import { applyLabelsAndTaints } from "../kubernetes/labels.js";
import { awaitHeartbeat, awaitNode, findNode, isReady, type KubeNode } from "../kubernetes/nodes.js";
import { awaitReady, canBeReady, releaseDnsEarly } from "../kubernetes/readiness.js";
import { drainAsKubelet, uncordonAsKubelet } from "../kubernetes/self-drain.js";
import { endpointCanDrift } from "../kubeadm/cluster-endpoint.js";
import { pointAtEndpoint } from "../kubeadm/node-endpoint.js";

/** Waits for a kubelet that has just been started. Its Node may still be Ready from before, so a heartbeat must come. */
export async function awaitKubelet(node: ClusterNode, seconds = 180, startedAt?: number): Promise<KubeNode> {
  const { cluster, member } = node;
  if (member.role === "master") await awaitControlPlane(node, { seconds, steady: 3 });
  const kubeNode = await awaitNode(node);
  if (!(await awaitHeartbeat(cluster, kubeNode, seconds, startedAt))) {
    throw new KubewrightError({
      code: "kubelet-silent",
      host: member.address,
      message: `Its kubelet gave no sign of life within ${seconds} s.`,
      advice: "Read `journalctl -u kubelet` on the machine, or run `kubewright heal`.",
    });
  }
  if (canBeReady(cluster)) await awaitReady(cluster, [kubeNode.metadata.name], seconds);
  return kubeNode;
}

/** A join command holds only the CA's hash. The kubeconfig, which holds the CA, may have been stored since the install. */
async function learnCa(cluster: Cluster): Promise<void> {
  if (!cluster.settings.existing || cluster.record.caCertificate) return;
  const { caCertificate } = await locateExisting(cluster, { joined: true });
  await cluster.change((record) => void (record.caCertificate = caCertificate));
}

export async function startNode(node: ClusterNode): Promise<void> {
  const { cluster, member, host } = node;
  const wasStopped = member.maintenance === "stopped";
  if (wasStopped) await host.run("start the kubelet", sh`systemctl enable -q --now containerd kubelet`);
  if (await hasControl(cluster)) {
    await learnCa(cluster);
    // The masters may have changed while it was stopped.
    if (wasStopped && endpointCanDrift(cluster)) await pointAtEndpoint(node);
    if (wasStopped) await awaitKubelet(node);
    const [kubeNode] = await Promise.all([applyLabelsAndTaints(node), attachToNetwork(node), fitNetworkTo(node)]);
    if (cordonedByUs(kubeNode)) await uncordon(cluster, kubeNode.metadata.name);
    if (canBeReady(cluster) && !wasStopped && !isReady(kubeNode)) await awaitReady(cluster, [kubeNode.metadata.name]);
    if (canBeReady(cluster)) await releaseDnsEarly(cluster);
    await equipNode(node);
  } else {
    await attachToNetwork(node);
    await uncordonAsKubelet(node);
  }
  if (member.maintenance) await note(node, { maintenance: undefined });
  await startTimers(node);
}

/** A master's containers keep running, so that the workers, which stop after it, can still be drained. */
export async function stopNode(node: ClusterNode, { drainFirst }: { drainFirst: boolean }): Promise<void> {
  const { cluster, host } = node;
  if (drainFirst) await drainNode(node);
  await note(node, { maintenance: "stopped" });
  await host.run("stop the kubelet", sh`! systemctl cat kubelet >/dev/null 2>&1 || systemctl disable -q --now kubelet`);
  cluster.ctx.logger.info("Stopped the kubelet");
}

export async function drainNode(node: ClusterNode): Promise<void> {
  if (!(await hasControl(node.cluster))) return drainAsKubelet(node);
  const kubeNode = await findNode(node);
  if (kubeNode) await drain(node, kubeNode);
}
