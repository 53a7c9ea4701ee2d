import type { VNode } from "preact";
import { useLocation } from "preact-iso/router";
import { useMemo, useState } from "preact/hooks";
import { request, url } from "../../api/client.js";
import type { Definitions, Deployment, Execution, Workflow } from "../../api/resources.js";
import { useAction } from "../../api/use-action.js";
import { Card, Empty } from "../../components/layout.js";
import { Failure, Notice } from "../../components/notice.js";
import { Field } from "../../forms/field.js";
import { Fields, type Choice } from "../../forms/fields.js";
import { useForm } from "../../forms/use-form.js";
import type { Texts } from "../../forms/values.js";
import { titleOf } from "../conditions.js";
import { addressOf, type DeploymentView } from "./view.js";
import { PURPOSES } from "./workflows.js";

export function RunWorkflow({ name, ...view }: DeploymentView & { name: string }): VNode {
  const { url: address } = useLocation();
  const workflow = view.deployment.workflows.find((candidate) => candidate.name === name);
  if (!workflow) return <Empty text={`This deployment has no workflow named ${name}.`} />;
  return <WorkflowForm key={address} {...view} workflow={workflow} />;
}

/** For a workflow that wraps an operation, the operation's inputs are the form, and the wrapper is plumbing. */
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

/** A count takes the place of the delta. */
function deltaOf({ scaling_groups }: Deployment, { count, delta, scalable_entity_name: pool = "" }: Texts): number {
  if (!count?.trim()) return Number(delta);
  // A node that is scaled by its own name has no group here, so any count may be a smaller one.
  return Number(count) - (scaling_groups[pool]?.properties.current_instances ?? Infinity);
}

/** What the user must be told before typing the deployment's name, if the run destroys data. */
function lossOf({ deployment, instances }: DeploymentView, workflow: string, texts: Texts): string | undefined {
  const machines = [...new Set(instances.map(addressOf).filter(Boolean))];
  const named =
    machines.length > 20 ? `${machines.slice(0, 20).join(", ")} and ${machines.length - 20} more` : machines.join(", ");
  const where = named ? ` Machines: ${named}.` : "";
  if (workflow === "uninstall") return `This destroys the cluster and all its data.${where}`;
  if (workflow === "restore" && texts.plan !== "true")
    return `This replaces the cluster's data with the snapshot's.${where}`;
  if (workflow === "scale" && deltaOf(deployment, texts) < 0) return "The machines that leave are drained and reset.";
  return undefined;
}

function WorkflowForm({ workflow, ...view }: DeploymentView & { workflow: Workflow }): VNode {
  const { deployment } = view;
  const { route, query, url: address } = useLocation();
  const definitions = useMemo(() => definitionsOf(workflow), [workflow]);
  const choices = choicesOf(view, workflow.name);
  const upFront = ["delta", "node_instance_id", ...Object.keys(workflow.operation_inputs), ...Object.keys(query)];
  const preset = "workers" in deployment.scaling_groups ? { scalable_entity_name: "workers", ...query } : query;
  const form = useForm(address, definitions, undefined, preset);
  const action = useAction();
  const [typedName, setTypedName] = useState("");
  const loss = lossOf(view, workflow.name, form.texts);
  const confirmed = !loss || typedName.trim() === deployment.id;

  const submit = (event: Event) => {
    event.preventDefault();
    const parameters = form.read();
    if (!parameters || !confirmed) return;
    const body = { deployment_id: deployment.id, workflow_id: workflow.name, parameters };
    action.run(() =>
      request<Execution>("POST", "/executions", body).then(({ id }) => {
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
        {loss && (
          <>
            <Notice tone="warn">{loss}</Notice>
            <Field label="Deployment name" hint={`Type ${deployment.id} to confirm.`}>
              {(control) => (
                <input
                  {...control}
                  class="mono"
                  value={typedName}
                  onInput={(event) => setTypedName(event.currentTarget.value)}
                  autocomplete="off"
                />
              )}
            </Field>
          </>
        )}
        <Failure error={action.error} />
        <div class="row end">
          <button
            class={loss ? "button destroy" : "button primary"}
            disabled={action.busy || !confirmed || !workflow.is_available}
          >
            Run {workflow.name.replaceAll("_", " ")}
          </button>
        </div>
      </form>
    </Card>
  );
}
