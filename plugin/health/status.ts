import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { remainingStep } from "../cluster/published.js";
import { frozenInForce, frozenWarnings, joinedMasters, type Member } from "../cluster/record.js";
import { FROZEN } from "../settings/cluster.js";
import { hasQuorum, hasStackedEtcd } from "../kubeadm/etcd.js";
import { isSnapshotOverdue } from "../kubeadm/snapshot-timer.js";
import { hasControl, unlessApiDown } from "../kubernetes/kubectl.js";
import { type KubeNode, listNodes, listNodesOf, nodeOf } from "../kubernetes/nodes.js";
import { sparesOf } from "../lifecycle/assign.js";
import type { MachineStatus, StatusReport } from "../report.js";
import { apiUrl } from "../settings/ranges.js";
import type { Finding } from "../verify/findings.js";
import { judge, type Verdict } from "./judge.js";
import { type HealthReading, type MachineHealth, readHealth, readHealthOfEach } from "./machine-health.js";
import { podStarts } from "./pod-starts.js";
import { backupStatus } from "../backup/report.js";
import { renewalReport } from "./renewal.js";

export type Nodes = KubeNode[] | "unknown" | "unasked";

/** In a large cluster, `nodes` may hold no other Node than the machine's own. */
export type Diagnosis = Verdict & { health: HealthReading; nodes: Nodes };

/** Asks each master once: a check must not wait for a cluster that is down. */
export async function readNodes(cluster: Cluster, only?: Member): Promise<Nodes> {
  if (!(await hasControl(cluster))) return "unasked";
  const once = { patienceSeconds: 0 };
  return (await unlessApiDown(only ? listNodesOf(cluster, [only], once) : listNodes(cluster, once))) ?? "unknown";
}

export function verdictOn(
  { cluster, hostId, member, pool }: ClusterNode,
  health: HealthReading,
  nodes: Nodes,
  pod?: Finding,
): Verdict {
  return judge({
    pod,
    member,
    health,
    started: pool.hosts.find(({ id }) => id === hostId)?.state === "started",
    node: Array.isArray(nodes) ? (nodeOf(nodes, member) ?? "missing") : nodes,
    awaited: remainingStep(cluster.settings),
  });
}

/** Like `diagnose`, but it also starts a test pod if the node is otherwise healthy. */
export async function diagnoseWithPod(node: ClusterNode): Promise<Diagnosis> {
  const { state, health, nodes } = await diagnose(node);
  const pod = (await podStarts(node.cluster, state === "active" ? [node] : [], nodes)).get(node);
  return { ...verdictOn(node, health, nodes, pod), health, nodes };
}

export async function diagnose(node: ClusterNode): Promise<Diagnosis> {
  const [health, nodes] = await Promise.all([readHealth(node), readNodes(node.cluster, node.member)]);
  return { ...verdictOn(node, health, nodes), health, nodes };
}

async function spare(cluster: Cluster, address: string, pool: string): Promise<MachineStatus> {
  const reachable = !(await cluster.host(address).probe());
  const reason = reachable ? "spare" : "spare, but it does not answer over SSH";
  return { address, role: "spare", pool, state: "waiting", reason, reachable };
}

function unclaimed(cluster: Cluster): Promise<MachineStatus>[] {
  const { refusal } = cluster.record;
  return cluster.pools.flatMap((pool) => {
    const wanted = pool.hosts.filter(({ id }) => !cluster.record.machines[id]).length;
    return sparesOf(cluster, pool).map(async ({ address }, index): Promise<MachineStatus> => {
      if (index >= wanted) return spare(cluster, address, pool.name);
      const reason = refusal?.replace(/\s*\n\s*/g, " ") ?? "not installed";
      return { address, role: pool.role, pool: pool.name, state: refusal ? "blocked" : "waiting", reason };
    });
  });
}

function replaced(cluster: Cluster): Promise<MachineStatus[]> {
  return Promise.all(
    cluster.record.replaced.map(async ({ address, pool, name }): Promise<MachineStatus> => {
      const reachable = !(await cluster.host(address).probe());
      const reason = reachable
        ? "replaced, and back again; the reclaim workflow wipes it and makes it a spare"
        : "replaced, and still gone";
      return { address, role: "replaced", pool, name, state: "maintenance", reason, reachable };
    }),
  );
}

function least(values: (number | undefined)[]): number | undefined {
  const known = values.filter((value) => value !== undefined);
  return known.length > 0 ? Math.min(...known) : undefined;
}

function etcdStatus(cluster: Cluster, reachable: MachineHealth[]): StatusReport["etcd"] {
  if (!hasStackedEtcd(cluster) || !cluster.record.initialised) return undefined;
  const healthyIn = ({ etcd = [] }: MachineHealth): number => etcd.filter((member) => member.healthy).length;
  const best = reachable.filter(({ etcd }) => etcd?.length).sort((a, b) => healthyIn(b) - healthyIn(a))[0];
  if (best?.etcd) return { members: best.etcd.length, healthy: healthyIn(best), quorum: hasQuorum(best.etcd) };
  // Only a master that was asked can tell that there is no quorum, and a ready API server shows that there is one.
  const masters = reachable.filter(({ etcd }) => etcd);
  if (masters.length === 0 || masters.some(({ apiReady, etcdUnasked }) => apiReady || etcdUnasked)) return undefined;
  return { members: joinedMasters(cluster.record).length, healthy: 0, quorum: false };
}

/** Each master has all of etcd's data, so a recent snapshot on any of them is enough. */
async function areSnapshotsOverdue(
  readings: { node: ClusterNode; health: HealthReading }[],
): Promise<boolean | undefined> {
  const answers = await Promise.all(
    readings.map(async ({ node, health }) =>
      node.member.role !== "master" || "unreachable" in health
        ? undefined
        : isSnapshotOverdue(node, health.snapshotAgeSeconds).catch(() => undefined),
    ),
  );
  return answers.includes(false) ? false : answers.find(Boolean);
}

function settingsInUse({ record, requested }: Cluster): StatusReport["settingsInUse"] {
  const frozen = record.frozen ? frozenInForce(record, requested) : requested;
  return Object.fromEntries(FROZEN.filter((key) => frozen[key] !== requested[key]).map((key) => [key, frozen[key]]));
}

/** No pod is started on a node that this process has tested within `podMaxAgeSeconds`. */
export async function statusOf(
  cluster: Cluster,
  podMaxAgeSeconds = 0,
  { withBackups = true, withPods = true } = {},
): Promise<StatusReport> {
  const { record, requested } = cluster;
  const [readings, kubeNodes, gone, free] = await Promise.all([
    readHealthOfEach(cluster.nodes()),
    readNodes(cluster),
    replaced(cluster),
    Promise.all(unclaimed(cluster)),
  ]);
  const active = readings.filter(({ node, health }) => verdictOn(node, health, kubeNodes).state === "active");
  const testable = withPods ? active.map(({ node }) => node) : [];
  const pods = await podStarts(cluster, testable, kubeNodes, podMaxAgeSeconds);
  const members = readings.map(({ node, health }): MachineStatus => {
    const { hostId, member, pool } = node;
    const kubeNode = Array.isArray(kubeNodes) ? nodeOf(kubeNodes, member) : undefined;
    return {
      address: member.address,
      role: member.role,
      pool: pool.name,
      name: kubeNode?.metadata.name ?? member.name,
      version: kubeletVersionOf(kubeNode),
      hostInstance: hostId,
      instance: pool.hosts.find(({ id }) => id === hostId)?.instance,
      ...verdictOn(node, health, kubeNodes, pods.get(node)),
    };
  });
  const reachable = readings.flatMap(({ health }) => ("unreachable" in health ? [] : [health]));
  const certificateDaysLeft = least(reachable.map((health) => health.certificateDaysLeft));
  const days = certificateDaysLeft ?? Infinity;
  // With expired certificates etcd cannot be asked, which says nothing about its quorum.
  const etcd = days < 0 ? undefined : etcdStatus(cluster, reachable);
  const unasked = reachable.find((health) => health.etcdUnasked)?.etcdUnasked;
  const machines = [...members, ...free, ...gone];
  const masters = readings.filter(({ node, health }) => node.member.role === "master" && !("unreachable" in health));
  const [snapshotsOverdue, backup] = await Promise.all([
    areSnapshotsOverdue(readings),
    withBackups
      ? backupStatus(
          cluster,
          masters.map(({ node }) => node),
        )
      : undefined,
  ]);
  const renewal = await renewalReport(cluster, readings);
  const warnings = [
    ...frozenWarnings(record, requested),
    backup?.overdue && "The scheduled backup is overdue. See `journalctl -u kubewright-backup` on a master.",
    ...(backup?.failures ?? []).map((failure) => `A backup failed on ${failure}`),
    snapshotsOverdue && "The scheduled etcd snapshot is overdue. See `journalctl -u kubewright-snapshot` on a master.",
    ...renewal.warnings,
    record.version &&
      record.version !== requested.kubernetes_version &&
      `kubernetes_version is ${requested.kubernetes_version}, and the cluster runs ${record.version}. Only upgrade changes that.`,
    !etcd && unasked && `etcd could not be asked, so its quorum is not known: ${unasked}`,
    ...[...pods].map(
      ([{ member }, { result, detail }]) =>
        result === "unknown" && `It is not known whether a pod can start on ${member.address}. ${detail}`,
    ),
    ...gone.filter(({ reachable }) => reachable).map(({ address }) => `The replaced machine ${address} has come back.`),
  ].filter((warning) => typeof warning === "string");
  const working = machines.filter(({ role }) => role === "master" || role === "worker");
  return {
    healthy:
      record.initialised &&
      !backup?.overdue &&
      kubeNodes !== "unknown" &&
      !renewal.failed &&
      working.every(({ state }) => state === "active" || state === "maintenance") &&
      (!etcd || etcd.healthy === etcd.members),
    version: record.version,
    endpoint: record.endpoint && apiUrl(record.endpoint.host, record.endpoint.port),
    machines,
    etcd,
    certificateDaysLeft,
    renewalFailed: renewal.failed,
    kubeconfigDaysLeft: renewal.kubeconfigDaysLeft,
    newestSnapshotAgeSeconds: least(reachable.map((health) => health.snapshotAgeSeconds)),
    backup,
    backupOverdue: backup?.overdue || (snapshotsOverdue ?? backup?.overdue),
    settingsInUse: settingsInUse(cluster),
    warnings,
  };
}

export const kubeletVersionOf = (node: KubeNode | undefined): string | undefined =>
  node?.status.nodeInfo.kubeletVersion.replace(/^v/, "");
