import { KubewrightError } from "../plugin/errors.js";
import { releaseFaults, type ReleaseStatus, type StatusReport } from "../plugin/report.js";
import type { Draft } from "../orchestrator/manager/inspection.js";
import type { Session } from "./session.js";
import { colors, duration, printable, table } from "./text.js";

const EXIT_UNHEALTHY = 2;

export async function status(session: Session): Promise<void> {
  const id = session.deploymentId();
  const report = (await session.manager.inspect(id, "kubeadm.status")) as StatusReport;
  session.result(report, () => describeStatus(id, report));
  if (!report.healthy) process.exitCode = EXIT_UNHEALTHY;
}

/** A blueprint need not have a Cluster node. */
export function hasCluster({ manager }: Session, id: string): boolean {
  return manager.deployments.nodes(id).some(({ operations }) => "kubeadm.status" in operations);
}

/** For a command that found nothing to change: that is good news only of a healthy cluster. */
export async function requireHealthy(session: Session, id: string, draft?: Draft, { pods = true } = {}): Promise<void> {
  if (!hasCluster(session, id)) return;
  const report = (await session.manager.inspect(id, "kubeadm.status", { pods }, { draft })) as StatusReport;
  if (report.healthy) return;
  const overdue = report.backup?.overdue ? ["The scheduled backup is overdue.", ...report.backup.failures] : [];
  throw new KubewrightError({
    code: "unhealthy",
    message: [`The inputs have not changed, but ${id} is not healthy.`, ...faultsToHeal(report), ...overdue].join(
      "\n  ",
    ),
    advice: `See \`kubewright status -d ${id}\`, and run \`kubewright ${remedy(report)} -d ${id}\`.`,
  });
}

const remedy = (report: StatusReport): string =>
  report.backup?.overdue && faultsToHeal(report).length === 0 ? "backup" : "heal";

function faultsToHeal({ machines, etcd, releases }: StatusReport): string[] {
  const faults = machines
    .filter(
      ({ role, state }) => (role === "master" || role === "worker") && state !== "active" && state !== "maintenance",
    )
    .map(({ address, reason }) => `${address}: ${reason}`);
  if (etcd && etcd.healthy < etcd.members) faults.push(describeEtcd(etcd));
  return [...faults, ...releaseFaults(releases)];
}

function describeEtcd({ healthy, members, quorum }: NonNullable<StatusReport["etcd"]>): string {
  return `etcd: ${healthy} of ${members} members healthy, ${quorum ? "has quorum" : "NO QUORUM"}`;
}

function describeRelease({ name, namespace, chart, revision, status, fault }: ReleaseStatus): string {
  const state = status === "deployed" ? [chart, `revision ${revision}`, fault || "ready"].join(", ") : fault;
  return `Helm release ${namespace}/${name}: ${state}`;
}

function describeStatus(id: string, report: StatusReport): string {
  const { etcd, backup, certificateDaysLeft: days, newestSnapshotAgeSeconds: age } = report;
  const rows = report.machines.map((each) => [
    each.address,
    each.name,
    each.role,
    each.pool,
    each.version,
    each.state,
    each.reason,
  ]);
  const facts = [
    report.endpoint && `API: ${report.endpoint}`,
    etcd && describeEtcd(etcd),
    days !== undefined && `Certificates: ${days} days left`,
    backup &&
      `Last good backup: ${backup.ageSeconds === undefined ? "none" : `${duration(backup.ageSeconds)} old, ${backup.name}`}`,
    age !== undefined && `Newest snapshot: ${duration(age)} old`,
    ...(report.releases ?? []).map(describeRelease),
    ...report.warnings.map((warning) => `warning: ${warning}`),
  ];
  return [
    table(["MACHINE", "NAME", "ROLE", "POOL", "VERSION", "STATE", "REASON"], rows),
    "",
    ...facts.flatMap((fact) => (fact ? printable(fact) : [])),
    report.healthy
      ? colors.green(`${id} is healthy.`)
      : colors.red(`${id} is not healthy. Try \`kubewright ${remedy(report)} -d ${id}\`.`),
  ].join("\n");
}
