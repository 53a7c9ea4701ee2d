/** What the Cluster's `kubeadm.status` operation returns: the source of `status`, the dashboard and automatic heal. */
import { KubewrightError } from "./errors.js";

export type MachineState = "active" | "waiting" | "maintenance" | "blocked";

export interface MachineStatus {
  address: string;
  /** A `replaced` machine is one that heal gave up on. */
  role: "master" | "worker" | "spare" | "replaced";
  /** Also the name of the scaling group. */
  pool: string;
  state: MachineState;
  /** Empty when all is well. */
  reason: string;
  /** Whether a spare or a replaced machine answers over SSH. */
  reachable?: boolean;
  name?: string;
  version?: string;
  /** The Host instance, which `heal` and `scale` take. */
  hostInstance?: string;
  /** The Master or Worker instance. */
  instance?: string;
}

export interface ReleaseStatus {
  name: string;
  namespace: string;
  /** Its name and version. */
  chart?: string;
  revision?: number;
  /** Helm's word, such as deployed or failed, or else missing. */
  status: string;
  /** Empty when it is deployed and its workloads are ready. */
  fault: string;
}

export const releaseFaults = (releases: ReleaseStatus[] = []): string[] =>
  releases.flatMap(({ name, namespace, fault }) => (fault ? `Helm release ${namespace}/${name}: ${fault}.` : []));

/** How the backups that the masters send stand. */
export interface BackupStatus {
  /** Of the last good archive, if there is one. */
  name?: string;
  ageSeconds?: number;
  overdue: boolean;
  /** What has gone wrong on the masters since then. */
  failures: string[];
}

/** An archive in the bucket, or a snapshot on a master. */
export interface StoredBackup {
  /** What `restore` takes. */
  name: string;
  /** The same for all backups of one cluster. */
  series: string;
  takenAt: string;
  bytes: number;
  /** The master that has the snapshot. */
  machine?: string;
}

/** What the Cluster's `kubeadm.list_backups` operation returns. */
export interface BackupList {
  bucket?: string;
  /** The series of this deployment's cluster. A new deployment has none. */
  own: string[];
  backups: StoredBackup[];
}

export interface StatusReport {
  healthy: boolean;
  version?: string;
  endpoint?: string;
  machines: MachineStatus[];
  etcd?: { members: number; healthy: number; quorum: boolean };
  certificateDaysLeft?: number;
  /** Whether the last run of a master's timer failed to renew its certificates. */
  renewalFailed?: boolean;
  /** Of the certificate in the `kubeconfig` secret. */
  kubeconfigDaysLeft?: number;
  newestSnapshotAgeSeconds?: number;
  /** Absent unless `backups` has a schedule. A cluster whose backup is overdue is not healthy. */
  backup?: BackupStatus;
  /** Whether a scheduled backup or snapshot is missing. Absent if none is scheduled, or no master can tell. */
  backupOverdue?: boolean;
  /** The values in use of those inputs that cannot change and ask for something else. */
  settingsInUse?: Record<string, unknown>;
  /** The Helm releases that the inputs ask for. Absent if there are none, or no API server answers. */
  releases?: ReleaseStatus[];
  warnings: string[];
}

/** `skipped`: the way the cluster is set up rules the check out. `unknown`: the check could not run. */
export type CheckResult = "passed" | "failed" | "skipped" | "unknown";

export interface NodeCheck {
  address: string;
  name: string;
  result: CheckResult;
  /** What was proved, or why it was not. */
  detail: string;
  /** It failed only because the operator has yet to supply the network or the cloud's controller. */
  awaitsOperator?: boolean;
}

export type Proof = Pick<NodeCheck, "result" | "detail">;

/** Of something that the whole cluster has, such as its storage. */
export interface ServiceCheck extends Proof {
  name: string;
}

/** What the Cluster's `kubeadm.verify` operation returns. */
export interface VerifyReport {
  nodes: NodeCheck[];
  /** What is wrong with the system pods that the failed nodes rely on, with their last lines. */
  pods: string[];
  /** Absent if only some machines were checked. */
  services?: ServiceCheck[];
  releases?: ReleaseStatus[];
}

const indented = (text: string): string => text.replace(/^/gm, "  ");

/** Nodes with the same cause share a line, so that a fault of 300 nodes is told once. */
function byCause(checks: NodeCheck[]): string[] {
  const causes = new Map<string, string[]>();
  for (const { address, detail } of checks) causes.set(detail, [...(causes.get(detail) ?? []), address]);
  return [...causes].map(([detail, addresses]) => `${addresses.join(", ")}: ${detail.replaceAll("\n", "\n  ")}`);
}

function nodeFaults({ nodes, pods }: VerifyReport): string[] {
  const unproved = nodes.filter(({ result }) => result !== "passed");
  if (unproved.length === 0) return [];
  const failures = unproved.filter(({ result }) => result === "failed").length;
  const share = (count: number): string => (nodes.length === 1 ? nodes[0]!.name : `${count} of ${nodes.length} nodes`);
  const verdict =
    failures > 0
      ? `Pods do not work on ${share(failures)}.`
      : `It is not known whether pods work on ${share(unproved.length)}.`;
  return [verdict, ...[...byCause(unproved), ...pods].map(indented)];
}

function serviceFaults({ name, result, detail }: ServiceCheck): string[] {
  if (result === "passed") return [];
  return [result === "failed" ? `${name} does not work.` : `It is not known whether ${name} works.`, indented(detail)];
}

/** Nothing, if every check has passed. */
export function verifyError(report: VerifyReport): KubewrightError | undefined {
  const { nodes, services = [] } = report;
  const others = releaseFaults(report.releases);
  const message = [...nodeFaults(report), ...services.flatMap(serviceFaults), ...others].join("\n");
  if (!message) return undefined;
  if (others.length > 0 || [...nodes, ...services].some(({ result }) => result === "failed"))
    return new KubewrightError({
      code: "verify-failed",
      message,
      advice: "Mend the cause, then run the command again.",
    });
  const advice = "Mend what kept the check from running, then run the command again.";
  return new KubewrightError({ code: "verify-incomplete", message, advice });
}
