/** When a machine may be taken down, and when it counts as back. */
import { pollFor } from "../async/wait.js";
import { type Cluster, note, type ClusterNode } from "../cluster/cluster.js";
import { membersOf } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";
import { readHealthOfEach } from "../health/machine-health.js";
import { statusOf } from "../health/status.js";
import { quoteControlPlane } from "../kubeadm/control-plane-logs.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { etcdMemberOf, hasStackedEtcd, readEtcd } from "../kubeadm/etcd.js";
import { drainLosses } from "../kubernetes/drain-losses.js";
import { drainOptions, uncordon } from "../kubernetes/drain.js";
import { hasControl, listItems } from "../kubernetes/kubectl.js";
import { findNode, isReady } from "../kubernetes/nodes.js";
import { awaitReady, canBeReady } from "../kubernetes/readiness.js";
import { awaitKubelet, drainNode } from "../lifecycle/service.js";

const PEER_SECONDS = 300;

export async function checkCanDrain(cluster: Cluster): Promise<void> {
  drainOptions(cluster.ctx);
  if (await hasControl(cluster)) return;
  throw new KubewrightError({
    code: "kubeconfig-needed",
    message: "Nodes cannot be drained without the cluster's kubeconfig.",
    advice: `Store it as the secret ${cluster.settings.secret_prefix}kubeconfig. No machine was changed.`,
  });
}

/** Refuses an unhealthy cluster. A machine that this workflow left broken does not count, since it goes first. */
export async function checkFitForUpkeep(cluster: Cluster): Promise<void> {
  const interrupted = membersOf(cluster.record)
    .filter(({ unfinished }) => unfinished === cluster.ctx.workflow)
    .map(({ address }) => address);
  let faults: string[] = [];
  // A busy etcd member or a restarted kubelet can fail a single check.
  const fit = await pollFor(cluster.ctx.signal, 60, async () => {
    const { machines, etcd } = await statusOf(cluster);
    faults = machines
      .filter(({ role }) => role === "master" || role === "worker")
      .filter(
        ({ address, state, reason }) => (state === "blocked" && !interrupted.includes(address)) || reason === "stopped",
      )
      .map(({ address, reason }) => `${address}: ${reason}`);
    if (etcd && etcd.healthy < etcd.members)
      faults.push(`etcd: ${etcd.healthy} of ${etcd.members} members are healthy`);
    return faults.length === 0;
  });
  if (fit) return;
  throw new KubewrightError({
    code: "unhealthy",
    message: ["The cluster is not healthy.", ...faults].join("\n  "),
    advice: "See `kubewright status`, and heal or start it first. No machine was changed.",
  });
}

export function otherMasters({ cluster, hostId }: ClusterNode): ClusterNode[] {
  return cluster.nodes("master").filter((other) => other.hostId !== hostId && other.member.joined);
}

/** What is wrong with the other masters' API servers and etcd members. */
async function peerFaults(node: ClusterNode): Promise<string[]> {
  const { cluster, member } = node;
  return (await readHealthOfEach(otherMasters(node))).flatMap(({ node: peer, health }) => {
    const { address } = peer.member;
    if ("unreachable" in health) return `${address} is unreachable`;
    if (!health.apiReady) return `the API server of ${address} is not ready`;
    if (!hasStackedEtcd(cluster)) return [];
    const { etcd = [], etcdUnasked } = health;
    if (etcdUnasked) return `etcd could not be asked on ${address}: ${etcdUnasked}`;
    const others = etcd.filter((candidate) => candidate !== etcdMemberOf(etcd, member));
    return others.length > 0 && others.every(({ healthy }) => healthy) ? [] : `${address} sees a sick etcd member`;
  });
}

/** A master goes down only while all the others are well. */
export async function awaitPeers(node: ClusterNode): Promise<void> {
  if (node.member.role !== "master") return;
  let faults: string[] = [];
  const well = async (): Promise<boolean> => (faults = await peerFaults(node)).length === 0;
  if (await pollFor(node.cluster.ctx.signal, PEER_SECONDS, well)) return;
  throw new KubewrightError({
    code: "quorum-at-risk",
    host: node.member.address,
    message: `This master was not taken down, because ${faults.join(", and ")}.`,
    advice: "See `kubewright status`, mend that, then resume the execution.",
  });
}

/** A cluster's only node is not drained, since its pods have nowhere to go. */
const isDrained = ({ cluster: { settings, record } }: ClusterNode): boolean =>
  settings.existing || membersOf(record).length > 1;

/** What taking these machines down in turn costs their pods. */
export function downtimeLosses(nodes: ClusterNode[]): Promise<string[]> {
  return drainLosses(nodes.filter(isDrained));
}

export async function drainUnlessAlone(node: ClusterNode): Promise<void> {
  // Where the operator supplies the network or the cloud provider, only the Node tells whether Ready can be expected.
  if (!canBeReady(node.cluster) && isReady(await findNode(node))) await note(node, { wasReady: true });
  if (isDrained(node)) await drainNode(node);
}

/** Waits for this master's own API server and etcd member. */
export async function awaitMaster(node: ClusterNode): Promise<void> {
  const { cluster, member } = node;
  await awaitControlPlane(node, { seconds: 600, steady: 3 });
  if (!hasStackedEtcd(cluster)) return;
  const healthy = async (): Promise<boolean | undefined> =>
    etcdMemberOf((await readEtcd(cluster))?.members ?? [], member)?.healthy;
  if (await pollFor(cluster.ctx.signal, PEER_SECONDS, healthy)) return;
  throw new KubewrightError({
    code: "control-plane-unhealthy",
    host: member.address,
    message: `Its etcd member was not healthy within ${PEER_SECONDS} s.${await quoteControlPlane(node.host, "etcd")}`,
    advice: "Read /var/log/pods/kube-system_etcd-*/ there, mend that, then resume the execution.",
  });
}

/**
 * The controller manager and the scheduler end when their API server is away, and may come back minutes later. They
 * have no lease if leader election is off.
 */
async function awaitLeader(cluster: Cluster, name: "kube-controller-manager" | "kube-scheduler"): Promise<void> {
  const path = `/apis/coordination.k8s.io/v1/namespaces/kube-system/leases?fieldSelector=metadata.name=${name}`;
  const renewal = async (): Promise<string | undefined> =>
    (await listItems<{ spec: { renewTime?: string } }>(cluster, `wait for ${name}`, path))[0]?.spec.renewTime;
  const first = await renewal();
  if (!first || (await pollFor(cluster.ctx.signal, PEER_SECONDS, async () => (await renewal()) !== first))) return;
  cluster.ctx.logger.warn(`No ${name} has renewed its lease in ${PEER_SECONDS} s.`);
}

/** Waits until new pods are made and given a node again. */
export async function awaitControllers(cluster: Cluster): Promise<void> {
  await Promise.all([awaitLeader(cluster, "kube-controller-manager"), awaitLeader(cluster, "kube-scheduler")]);
}

export async function returnToService(node: ClusterNode, kubeletStartedAt?: number): Promise<void> {
  const kubeNode = await awaitKubelet(node, 600, kubeletStartedAt);
  if (node.member.wasReady) await awaitReady(node.cluster, [kubeNode.metadata.name], 600);
  // A new kubelet may replace the control plane's containers just after its node shows Ready.
  if (node.member.role === "master") {
    await awaitMaster(node);
    // Without it, the next drain would leave the evicted pods in their Services.
    await awaitLeader(node.cluster, "kube-controller-manager");
  }
  await uncordon(node.cluster, kubeNode.metadata.name);
  if (node.member.wasReady) await note(node, { wasReady: undefined });
}
