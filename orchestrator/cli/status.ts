import type { StatusReport } from "../../plugin/report.js";
import type { Session } from "./session.js";
import { colors, duration, printable, table } from "./text.js";

const EXIT_UNHEALTHY = 2;

export async function status(session: Session): Promise<void> {
  const id = session.deploymentId();
  const report = (await session.manager.inspect(id, "kubeadm.status")) as StatusReport;
  session.result(report, () => describeStatus(id, report));
  if (!report.healthy) process.exitCode = EXIT_UNHEALTHY;
}

function describeStatus(id: string, report: StatusReport): string {
  const { etcd, certificateDaysLeft: days, newestSnapshotAgeSeconds: age } = report;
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
    etcd && `etcd: ${etcd.healthy} of ${etcd.members} members healthy, ${etcd.quorum ? "has quorum" : "NO QUORUM"}`,
    days !== undefined && `Certificates: ${days} days left`,
    age !== undefined && `Newest snapshot: ${duration(age)} old`,
    ...report.warnings.map((warning) => `warning: ${warning}`),
  ];
  return [
    table(["MACHINE", "NAME", "ROLE", "POOL", "VERSION", "STATE", "REASON"], rows),
    "",
    ...facts.flatMap((fact) => (fact ? printable(fact) : [])),
    report.healthy
      ? colors.green(`${id} is healthy.`)
      : colors.red(`${id} is not healthy. Try \`kubewright heal -d ${id}\`.`),
  ].join("\n");
}
