import type { VNode } from "preact";
import { useLocation } from "preact-iso/router";
import { useMemo } from "preact/hooks";
import { request, url } from "../../api/client.js";
import type { Definitions, Execution, Workflow } from "../../api/resources.js";
import { useConfirmedAction } from "../../components/confirm.js";
import { Card, Empty } from "../../components/layout.js";
import { Notice, Submit } from "../../components/notice.js";
import { Fields, type Choice } from "../../forms/fields.js";
import { useForm } from "../../forms/use-form.js";
import { titleOf } from "../conditions.js";
import { addressOf, type DeploymentView } from "./view.js";
import { PURPOSES } from "./workflows.js";

export function RunWorkflow({ name, ...view }: DeploymentView & { name: string }): VNode {
  const { url: address } = useLocation();
  const workflow = view.deployment.workflows.find((candidate) => candidate.name === name);
  if (!workflow) return <Empty text={`This deployment has no workflow named ${name}.`} />;
  return <WorkflowForm key={address} {...view} workflow={workflow} />;
}

/** A workflow that wraps an operation shows that operation's inputs, and hides the wrapper's own parameters. */
function definitionsOf({ parameters, operation_inputs }: Workflow): Definitions {
  const { operation, operation_kwargs: _kwargs, allow_kwargs_override: _override, ...filters } = parameters;
  return operation?.default === undefined ? parameters : { ...operation_inputs, ...filters };
}

function choicesOf({ deployment, instances }: DeploymentView, workflow: string): Record<string, Choice[]> {
  const pools = Object.entries(deployment.scaling_groups).map(([value, { properties }]) => ({
    value,
    label: `${value} (now ${properties.current_instances})`,
  }));
  const hosts = instances
    .filter(({ id, host_id }) => id === host_id)
    .map((host) => ({ value: host.id, label: `${addressOf(host) ?? host.id} (${host.node_id})` }));
  if (workflow === "scale" && pools.length > 0) return { scalable_entity_name: pools };
  if (workflow === "heal") return { node_instance_id: [{ value: "", label: "Every unhealthy machine" }, ...hosts] };
  return {};
}

function WorkflowForm({ workflow, ...view }: DeploymentView & { workflow: Workflow }): VNode {
  const { deployment } = view;
  const { route, query, url: address } = useLocation();
  const definitions = useMemo(() => definitionsOf(workflow), [workflow]);
  const choices = choicesOf(view, workflow.name);
  const upFront = ["delta", "node_instance_id", ...Object.keys(workflow.operation_inputs), ...Object.keys(query)];
  const preset = "workers" in deployment.scaling_groups ? { scalable_entity_name: "workers", ...query } : query;
  const form = useForm(address, definitions, undefined, preset);
  const action = useConfirmedAction(deployment.id, `Run ${workflow.name.replaceAll("_", " ")}`);

  const submit = (event: Event) => {
    event.preventDefault();
    const parameters = form.read();
    if (!parameters) return;
    const body = { deployment_id: deployment.id, workflow_id: workflow.name, parameters };
    action.run((confirm) =>
      request<Execution>("POST", "/executions", { ...body, confirm }).then(({ id }) => {
        form.reset();
        route(url`/executions/${id}`);
      }, form.place),
    );
  };

  return (
    <Card title={titleOf(workflow.name)}>
      <form class="padded fields" onSubmit={submit}>
        {Object.hasOwn(PURPOSES, workflow.name) && <p class="muted">{PURPOSES[workflow.name]}</p>}
        {!workflow.is_available && (
          <Notice tone="warn">This workflow is not available in the deployment's present state.</Notice>
        )}
        <Fields form={form} upFront={upFront} choices={choices} />
        <Submit action={action}>
          <button class="button primary" disabled={!workflow.is_available}>
            Run {workflow.name.replaceAll("_", " ")}
          </button>
        </Submit>
      </form>
      {action.question}
    </Card>
  );
}
