/** Takes a node into service and out of it. `stop` is reversible, and `start` undoes it. */
import { syncTimer } from "../backup/timer.js";
import { KubewrightError } from "../errors.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { attachToNetwork } from "../network/network.js";
import { sh } from "../ssh/shell.js";
import { equipNode } from "../update/members.js";
import { type Cluster, note, type Place } from "./cluster.js";
import { hasControl } from "./control.js";
import { cordonedByUs, drain, uncordon } from "./drain.js";
import { locateExisting } from "./existing.js";
import { applyMarks } from "./labels.js";
import { awaitHeartbeat, awaitNode, findNode, isReady, type KubeNode } from "./nodes.js";
import { awaitReady, releaseDnsEarly } from "./readiness.js";
import { drainAsKubelet, uncordonAsKubelet } from "./self-drain.js";

/** Nodes cannot be Ready before the network is there, nor while the operator still has to supply a part. */
export function canBeReady({ settings, record }: Cluster): boolean {
  return (
    (settings.existing || Boolean(record.networkApplied)) &&
    settings.network !== "none" &&
    !settings.external_cloud_provider
  );
}

/** For a kubelet that has just been started: its Node may still show the Ready of the one before. */
export async function awaitKubelet(place: Place, seconds = 180): Promise<KubeNode> {
  const { cluster, member } = place;
  if (member.role === "master") await awaitControlPlane(place, { seconds, steady: 3 });
  const node = await awaitNode(place);
  if (!(await awaitHeartbeat(cluster, node, seconds))) {
    throw new KubewrightError({
      code: "kubelet-silent",
      host: member.address,
      message: `Its kubelet gave no sign of life within ${seconds} s.`,
      advice: "Read `journalctl -u kubelet` on the machine, or run `kubewright heal`.",
    });
  }
  if (canBeReady(cluster)) await awaitReady(cluster, [node.metadata.name], seconds);
  return node;
}

/** A join command holds only the CA's hash. The kubeconfig, which holds the CA, may have been stored since the install. */
async function learnCa(cluster: Cluster): Promise<void> {
  if (!cluster.settings.existing || cluster.record.caCertificate) return;
  const { caCertificate } = await locateExisting(cluster, { joined: true });
  await cluster.change((record) => void (record.caCertificate = caCertificate));
}

export async function startNode(place: Place): Promise<void> {
  const { cluster, member, host } = place;
  const wasStopped = member.maintenance === "stopped";
  if (wasStopped) await host.run("start the kubelet", sh`systemctl enable -q --now containerd kubelet`);
  if (await hasControl(cluster)) {
    await learnCa(cluster);
    if (wasStopped) await awaitKubelet(place);
    const [node] = await Promise.all([applyMarks(place), attachToNetwork(place)]);
    if (cordonedByUs(node)) await uncordon(cluster, node.metadata.name);
    if (canBeReady(cluster) && !wasStopped && !isReady(node)) await awaitReady(cluster, [node.metadata.name]);
    if (canBeReady(cluster)) await releaseDnsEarly(cluster);
    await equipNode(place);
  } else {
    await attachToNetwork(place);
    await uncordonAsKubelet(place);
  }
  if (member.role === "master") await syncTimer(place);
  if (member.maintenance) await note(place, { maintenance: undefined });
}

/** A master's containers keep running, so that the workers, which stop after it, can still be drained. */
export async function stopNode(place: Place, { drainFirst }: { drainFirst: boolean }): Promise<void> {
  const { cluster, host } = place;
  if (drainFirst) await drainNode(place);
  await note(place, { maintenance: "stopped" });
  await host.run("stop the kubelet", sh`! systemctl cat kubelet >/dev/null 2>&1 || systemctl disable -q --now kubelet`);
  cluster.ctx.logger.info("Stopped the kubelet");
}

export async function drainNode(place: Place): Promise<void> {
  if (!(await hasControl(place.cluster))) return drainAsKubelet(place);
  const node = await findNode(place);
  if (node) await drain(place, node);
}
