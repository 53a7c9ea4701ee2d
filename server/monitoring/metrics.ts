import { Gauge, Registry } from "prom-client";
import type { Manager } from "../../orchestrator/manager/manager.js";
import type { Statuses } from "./statuses.js";
import type { Webhooks } from "./webhooks.js";

const HELP = {
  deployment_installed: "Whether every part of the deployment is started.",
  executions: "The stored executions, by workflow and status.",
  last_execution_failed: "Whether the deployment's latest execution failed.",
  status_up: "Whether the last check of the cluster gave a report.",
  status_timestamp_seconds: "When the cluster was last checked.",
  cluster_healthy: "Whether the cluster was healthy at the last check.",
  cluster_info: "The cluster's Kubernetes version.",
  machines: "The cluster's machines, by pool, role and state.",
  etcd_members: "The number of etcd members.",
  etcd_healthy_members: "The number of healthy etcd members.",
  etcd_quorum: "Whether etcd has a quorum.",
  certificate_remaining_seconds: "The time until the first certificate expires, in whole days.",
  snapshot_age_seconds: "The age of the newest etcd snapshot.",
  backup_age_seconds: "The age of the last good archive in the bucket.",
  backup_overdue: "Whether the scheduled backup or snapshot is overdue.",
  webhook_failing: "Whether the last delivery to the webhook failed.",
};
const LABELS = ["deployment", "workflow", "status", "version", "pool", "role", "state", "webhook"];
const STATES = ["active", "waiting", "maintenance", "blocked"];

/** A registry for one scrape, so that a deleted deployment leaves no series behind. What is not known is left out. */
export function collectMetrics(manager: Manager, statuses: Statuses, webhooks: Webhooks): Registry {
  const registry = new Registry();
  const gauges = new Map(
    Object.entries(HELP).map(([name, help]) => [
      name,
      new Gauge({ name: `kubewright_${name}`, help, labelNames: LABELS, registers: [registry] }),
    ]),
  );
  const add = (name: keyof typeof HELP, labels: Record<string, string>, value: number | boolean | undefined) => {
    if (value !== undefined) gauges.get(name)?.inc(labels, Number(value));
  };

  for (const {
    deployment_id: deployment,
    workflow_id: workflow,
    status_display: status,
  } of manager.executions.list()) {
    add("executions", { deployment, workflow, status }, 1);
  }
  for (const { name, last_delivery } of webhooks.list())
    add("webhook_failing", { webhook: name }, Boolean(last_delivery?.error));
  for (const deployment of manager.deployments.list()) {
    const labels = { deployment: deployment.id };
    add("deployment_installed", labels, deployment.installation_status === "active");
    add("last_execution_failed", labels, deployment.latest_execution_status === "failed");
    const { report, checked_at } = statuses.of(deployment);
    if (checked_at === null) continue;
    add("status_up", labels, report !== null);
    add("status_timestamp_seconds", labels, Date.parse(checked_at) / 1000);
    if (!report) continue;
    const { healthy, version, machines, etcd, certificateDaysLeft: days } = report;
    add("cluster_healthy", labels, healthy);
    if (version) add("cluster_info", { ...labels, version }, 1);
    for (const { pool, role, state: actual } of machines) {
      for (const state of STATES) add("machines", { ...labels, pool, role, state }, state === actual);
    }
    add("etcd_members", labels, etcd?.members);
    add("etcd_healthy_members", labels, etcd?.healthy);
    add("etcd_quorum", labels, etcd?.quorum);
    add("certificate_remaining_seconds", labels, days && days * 86_400);
    add("snapshot_age_seconds", labels, report.newestSnapshotAgeSeconds);
    add("backup_age_seconds", labels, report.backup?.ageSeconds);
    add("backup_overdue", labels, report.backupOverdue);
  }
  return registry;
}
