import type { VNode } from "preact";
import { url } from "../../api/client.js";
import type { Deployment, Execution, Instance, Status } from "../../api/resources.js";
import { useEvents } from "../../api/use-events.js";
import { useList, useResource } from "../../api/use-resource.js";
import { causeOf } from "../../api/wording.js";
import { Badge } from "../../components/badge.js";
import { Empty, Heading, HOME } from "../../components/layout.js";
import { Notice, Pending, Warnings } from "../../components/notice.js";
import { WithSecrets } from "../../forms/secrets.js";
import { executionTitle, health, isRunning, titleOf, warningsOf } from "../conditions.js";
import { Actions } from "./actions.js";
import { History } from "./history.js";
import { EditInputs } from "./inputs.js";
import { Outputs } from "./outputs.js";
import { Overview } from "./overview.js";
import { RunWorkflow } from "./run-workflow.js";
import { Workflows } from "./workflows.js";

const TABS = ["overview", "outputs", "inputs", "workflows", "history"];

type Address = { id: string; tab?: string; workflow?: string };

export function DeploymentPage({ id, tab = "overview", workflow }: Address): VNode {
  const resource = useResource<Deployment>(url`/deployments/${id}`);
  const instances = useList<Instance>(
    url`/node-instances?deployment_id=${id}&_include=id,node_id,host_id,state,runtime_properties`,
  );
  const status = useResource<Status>(url`/deployments/${id}/status`).data;
  const deployment = resource.data;
  if (!deployment || !instances.data) return <Pending on={[resource, instances]} title={id} />;
  const view = { deployment, instances: instances.data, status };
  return (
    <WithSecrets key={id + deployment.created_at}>
      <Heading title={id} trail={[HOME]} badge={<Badge {...health(deployment, status)} />}>
        <Actions {...view} />
      </Heading>
      <nav class="tabs" aria-label="Deployment">
        {TABS.map((name) => (
          <a
            key={name}
            href={url`/deployments/${id}` + (name === "overview" ? "" : `/${name}`)}
            aria-current={name === tab ? "page" : undefined}
          >
            {titleOf(name)}
          </a>
        ))}
      </nav>
      <LastExecution deployment={deployment} />
      {tab === "overview" && <Overview {...view} />}
      {tab === "outputs" && <Outputs deployment={deployment} />}
      {tab === "inputs" && <EditInputs {...view} />}
      {tab === "workflows" && (workflow ? <RunWorkflow {...view} name={workflow} /> : <Workflows {...view} />)}
      {tab === "history" && <History deployment={deployment} />}
      {!TABS.includes(tab) && <Empty text="There is no page at this address." />}
    </WithSecrets>
  );
}

function LastExecution({ deployment }: { deployment: Deployment }): VNode | null {
  const { latest_execution: id, latest_execution_status: state } = deployment;
  const execution = useResource<Execution>(id === null ? undefined : url`/executions/${id}`).data;
  if (!execution) return null;
  if (!isRunning(state) && state !== "failed")
    return execution.workflow_id === "uninstall" ? <Leftovers id={execution.id} /> : null;
  const failed = execution.status === "failed";
  return (
    <Notice tone={failed ? "bad" : "busy"}>
      <p>
        <strong>
          {executionTitle(execution)} {failed ? "failed." : "is running."}
        </strong>{" "}
        {failed && `${causeOf(execution.error)} `}
        <a href={url`/executions/${execution.id}`}>Open the execution</a>
      </p>
    </Notice>
  );
}

/** An uninstall may leave machines unwiped, and deleting the deployment deletes the log that says so. */
function Leftovers({ id }: { id: string }): VNode {
  return <Warnings warnings={warningsOf(useEvents(url`execution_id=${id}`).data)} />;
}
