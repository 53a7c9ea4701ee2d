import type { VNode } from "preact";
import { hasRole, url } from "../api/client.js";
import type { Deployment, Execution, Status } from "../api/resources.js";
import { useList } from "../api/use-resource.js";
import { Badge } from "../components/badge.js";
import { Icon } from "../components/icon.js";
import { Empty, Heading } from "../components/layout.js";
import { Pending } from "../components/notice.js";
import { Table, type Column } from "../components/table.js";
import { Ago } from "../components/time.js";
import { activeCount, EXECUTION, executionTitle, health } from "./conditions.js";

interface Row {
  deployment: Deployment;
  status?: Status;
  last?: Execution;
}

function countOf(role: "master" | "worker"): (row: Row) => string {
  return ({ status }) => (status?.report ? activeCount(status.report, role).value : "–");
}

const COLUMNS: Column<Row>[] = [
  {
    name: "Name",
    cell: ({ deployment }) => <a href={url`/deployments/${deployment.id}`}>{deployment.id}</a>,
    detail: ({ deployment }) => deployment.blueprint_id,
  },
  { name: "Health", width: "17%", cell: ({ deployment, status }) => <Badge {...health(deployment, status)} /> },
  { name: "Kubernetes", width: "13%", cell: ({ status }) => status?.report?.version ?? "–" },
  { name: "Masters", width: "10%", cell: countOf("master") },
  { name: "Workers", width: "11%", cell: countOf("worker") },
  {
    name: "Last execution",
    width: "28%",
    cell: ({ last }) =>
      last ? (
        <div class="row">
          <div>
            <a href={url`/executions/${last.id}`}>{executionTitle(last)}</a>
            <small>
              <Ago time={last.started_at} />
            </small>
          </div>
          <Badge {...EXECUTION[last.status]} />
        </div>
      ) : (
        "–"
      ),
  },
];

export function Deployments(): VNode {
  const deployments = useList<Deployment>(
    "/deployments?_sort=id&_include=id,blueprint_id,installation_status,latest_execution,latest_execution_status",
  );
  const executions = useList<Execution>("/executions?_include=id,workflow_id,parameters,status,started_at");
  const statuses = useList<Status & { deployment_id: string }>("/cluster-statuses");
  const rows = deployments.data?.map((deployment) => ({
    deployment,
    status: statuses.data?.find((status) => status.deployment_id === deployment.id),
    last: executions.data?.find(({ id }) => id === deployment.latest_execution),
  }));
  const create = hasRole("admin") && (
    <a class="button primary" href="/new">
      <Icon name="plus" /> New deployment
    </a>
  );
  return (
    <>
      <Heading title="Deployments">{rows?.length !== 0 && create}</Heading>
      {!rows ? (
        <Pending on={[deployments]} />
      ) : (
        <div class="card">
          {rows.length > 0 ? (
            <Table
              label="Deployments"
              columns={COLUMNS}
              rows={rows}
              rowKey={({ deployment }) => deployment.id}
              rowHeight={56}
            />
          ) : (
            <Empty
              title={create ? "Build your first cluster" : undefined}
              text={
                create
                  ? "Pick a blueprint, list machines that this server can reach by SSH, and look over the plan before anything changes."
                  : "There is no deployment yet. An admin can create one."
              }
            >
              {create}
            </Empty>
          )}
        </div>
      )}
    </>
  );
}
