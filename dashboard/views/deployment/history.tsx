import type { VNode } from "preact";
import { url } from "../../api/client.js";
import type { Deployment, Execution, LogEvent } from "../../api/resources.js";
import { useList } from "../../api/use-resource.js";
import { causeOf, inPageTerms } from "../../api/wording.js";
import { Badge } from "../../components/badge.js";
import { Card, Empty } from "../../components/layout.js";
import { Pending } from "../../components/notice.js";
import { Table, type Column } from "../../components/table.js";
import { Ago, duration } from "../../components/time.js";
import { EXECUTION, executionTitle } from "../conditions.js";

const EXECUTIONS: Column<Execution>[] = [
  {
    name: "Workflow",
    width: "24%",
    cell: (execution) => <a href={url`/executions/${execution.id}`}>{executionTitle(execution)}</a>,
    detail: ({ started_by }) => started_by && `by ${started_by}`,
  },
  { name: "Status", width: "136px", cell: ({ status }) => <Badge {...EXECUTION[status]} /> },
  { name: "Started", width: "15%", cell: ({ started_at }) => <Ago time={started_at} /> },
  {
    name: "Took",
    width: "13%",
    cell: ({ started_at, ended_at }) => (ended_at ? duration(Date.parse(ended_at) - Date.parse(started_at)) : "–"),
  },
  { name: "Error", cell: ({ error }) => causeOf(error) },
];

const DECISIONS: Column<LogEvent>[] = [
  { name: "When", width: "20%", cell: ({ timestamp }) => <Ago time={timestamp} /> },
  { name: "Decision", cell: ({ message }) => <span title={inPageTerms(message)}>{inPageTerms(message)}</span> },
];

export function History({ deployment: { id } }: { deployment: Deployment }): VNode {
  const executions = useList<Execution>(
    url`/executions?deployment_id=${id}&_sort=-created_at&_include=id,workflow_id,parameters,started_by,status,error,started_at,ended_at`,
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
