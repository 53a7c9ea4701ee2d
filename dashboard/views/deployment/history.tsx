import type { VNode } from "preact";
import { url } from "../../api/client.js";
import type { Deployment, Execution, LogEvent } from "../../api/resources.js";
import { useList } from "../../api/use-resource.js";
import { Badge } from "../../components/badge.js";
import { Card, Empty } from "../../components/layout.js";
import { Pending } from "../../components/notice.js";
import { Table, type Column } from "../../components/table.js";
import { Ago, duration } from "../../components/time.js";
import { EXECUTION, titleOf } from "../conditions.js";

const EXECUTIONS: Column<Execution>[] = [
  {
    name: "Workflow",
    width: "20%",
    cell: ({ id, workflow_id }) => <a href={url`/executions/${id}`}>{titleOf(workflow_id)}</a>,
  },
  { name: "Status", width: "136px", cell: ({ status }) => <Badge {...EXECUTION[status]} /> },
  { name: "Started", width: "15%", cell: ({ started_at }) => <Ago time={started_at} /> },
  {
    name: "Took",
    width: "13%",
    cell: ({ started_at, ended_at }) => (ended_at ? duration(Date.parse(ended_at) - Date.parse(started_at)) : "–"),
  },
  { name: "Error", cell: ({ error }) => error.split("\n")[0] },
];

const DECISIONS: Column<LogEvent>[] = [
  { name: "When", width: "20%", cell: ({ timestamp }) => <Ago time={timestamp} /> },
  { name: "Decision", cell: ({ message }) => <span title={message}>{message}</span> },
];

export function History({ deployment: { id } }: { deployment: Deployment }): VNode {
  const executions = useList<Execution>(
    url`/executions?deployment_id=${id}&_sort=-created_at&_include=id,workflow_id,status,error,started_at,ended_at`,
  );
  const decisions = useList<LogEvent>(url`/deployments/${id}/decisions`).data;
  if (!executions.data) return <Pending on={[executions]} />;
  return (
    <>
      <Card title="Executions">
        {executions.data.length > 0 ? (
          <Table label="Executions" columns={EXECUTIONS} rows={executions.data} rowKey={(execution) => execution.id} />
        ) : (
          <Empty text="No workflow has run yet." />
        )}
      </Card>
      {decisions && decisions.length > 0 && (
        <Card title="Automatic heal">
          <Table label="Decisions" columns={DECISIONS} rows={decisions} rowKey={(event) => event.id} rowHeight={40} />
        </Card>
      )}
    </>
  );
}
