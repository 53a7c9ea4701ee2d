import type { VNode } from "preact";
import { url } from "../../api/client.js";
import type { Node, StatusReport } from "../../api/resources.js";
import { useList } from "../../api/use-resource.js";
import { Legend, type Condition } from "../../components/badge.js";
import { Card, Facts, type Fact } from "../../components/layout.js";
import { Explanation, Notice, Pending, Warnings } from "../../components/notice.js";
import { age } from "../../components/time.js";
import { activeCount, isRunning } from "../conditions.js";
import { Machines } from "./machines.js";
import { Topology } from "./topology.js";
import type { DeploymentView } from "./view.js";

const LEGEND: Condition[] = [
  { tone: "good", label: "Active" },
  { tone: "busy", label: "Changing" },
  { tone: "warn", label: "Waiting" },
  { tone: "bad", label: "Blocked" },
  { tone: "idle", label: "Off or not started" },
];

export function Overview(view: DeploymentView): VNode {
  const { deployment, instances, status } = view;
  const nodes = useList<Node>(
    url`/nodes?deployment_id=${deployment.id}&_include=id,type,host_id,relationships,properties`,
  );
  const report = status?.report ?? undefined;
  const running = isRunning(deployment.latest_execution_status);
  return (
    <>
      {status?.error && (
        <Notice tone="warn">
          <Explanation text={`The cluster's state could not be read. ${status.error}`} />
        </Notice>
      )}
      <Warnings warnings={report?.warnings ?? []} />
      {report && <Facts facts={factsOf(report)} />}
      <Card title="Topology" tools={<Legend entries={LEGEND} />}>
        {nodes.data ? (
          <Topology nodes={nodes.data} instances={instances} report={report} running={running} />
        ) : (
          <Pending on={[nodes]} />
        )}
      </Card>
      <Machines {...view} />
    </>
  );
}

function factsOf(report: StatusReport): Fact[] {
  const { etcd, backup, certificateDaysLeft: days, newestSnapshotAgeSeconds: snapshot } = report;
  return [
    { name: "Kubernetes", value: report.version },
    { name: "API endpoint", value: report.endpoint },
    { name: "Masters", ...activeCount(report, "master") },
    { name: "Workers", ...activeCount(report, "worker") },
    { name: "Spares", value: report.machines.filter(({ role }) => role === "spare").length },
    {
      name: "etcd",
      value: etcd && `${etcd.healthy} of ${etcd.members}${etcd.quorum ? " healthy" : ", no quorum"}`,
      tone: !etcd?.quorum ? "bad" : etcd.healthy < etcd.members ? "warn" : undefined,
    },
    {
      name: "Certificates",
      value: days === undefined ? undefined : `${days} days left`,
      tone: days !== undefined && days < 30 ? "warn" : undefined,
    },
    {
      name: "Last snapshot",
      value: snapshot === undefined ? undefined : age(snapshot),
      tone: report.backupOverdue && !backup?.overdue ? "warn" : undefined,
    },
    {
      name: "Last backup",
      value: backup && (backup.ageSeconds === undefined ? "none" : age(backup.ageSeconds)),
      tone: backup?.overdue ? "bad" : backup?.failures.length ? "warn" : undefined,
    },
  ];
}
