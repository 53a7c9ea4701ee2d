import type { VNode } from "preact";
import { useLocation } from "preact-iso/router";
import { useState } from "preact/hooks";
import { request, url } from "../../api/client.js";
import type { Execution, Values, Workflow } from "../../api/resources.js";
import { useAction } from "../../api/use-action.js";
import { useConfirmedAction } from "../../components/confirm.js";
import { Card, Empty } from "../../components/layout.js";
import { Notice, Submit, Warnings } from "../../components/notice.js";
import { Fields } from "../../forms/fields.js";
import { useForm } from "../../forms/use-form.js";
import { titleOf } from "../conditions.js";
import { addressOf, draftName, workflowsOf, type DeploymentView } from "./view.js";
import { workflowForm } from "./workflow-form.js";
import { PURPOSES } from "./workflows.js";

interface WorkflowPlan {
  steps: string[];
  warnings: string[];
}

export function RunWorkflow({ name, ...view }: DeploymentView & { name: string }): VNode {
  const { url: address } = useLocation();
  const workflow = workflowsOf(view.deployment).find((candidate) => candidate.name === name);
  if (!workflow) return <Empty text={`This deployment has no workflow named ${name} that you can run.`} />;
  return <WorkflowCard key={address} {...view} workflow={workflow} />;
}

/** The plugin has no plan for verify, which does the same on every node. */
function planOfVerify({ instances }: DeploymentView, { machines = [] }: Values): WorkflowPlan {
  const all = instances.flatMap((instance) => (instance.id === instance.host_id && addressOf(instance)) || []);
  const chosen = Array.isArray(machines) && machines.length > 0 ? machines : all;
  return {
    steps: [`Would start a test pod on ${chosen.join(", ")}, and remove it again. Nothing else changes.`],
    warnings: [],
  };
}

function WorkflowCard({ workflow, ...view }: DeploymentView & { workflow: Workflow }): VNode {
  const { deployment } = view;
  const { route, query, url: address } = useLocation();
  const { schema, preset, fixed, upFront, isPlanned } = workflowForm(view, workflow, query);
  const form = useForm(draftName(deployment, address), schema, { preset });
  const verb = `Run ${workflow.name.replaceAll("_", " ")}`;
  const running = useConfirmedAction(deployment.id, verb);
  const planning = useAction();
  const [planned, setPlanned] = useState<WorkflowPlan & { state: string }>();
  const state = JSON.stringify(form.values);
  const plan = planned?.state === state ? planned : undefined;

  const submit = (event: Event) => {
    event.preventDefault();
    const parameters = form.read();
    if (!parameters) return;
    const body = { deployment_id: deployment.id, workflow_id: workflow.name, parameters: { ...parameters, ...fixed } };
    if (isPlanned && !plan) {
      running.clear();
      const ask = async () =>
        workflow.name === "verify"
          ? planOfVerify(view, parameters)
          : request<WorkflowPlan>("POST", "/workflow-plans", body);
      return planning.run(() => ask().then((answer) => setPlanned({ ...answer, state }), form.place));
    }
    running.run((confirm) =>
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
        <Fields form={form} upFront={upFront} />
        {plan && <Warnings warnings={plan.warnings} />}
        {plan && (
          <Card title="Plan">
            <p class="padded prose" role="status">
              {plan.steps.join("\n")}
            </p>
          </Card>
        )}
        <Submit action={isPlanned && !plan ? planning : running}>
          <button class="button primary" disabled={!workflow.is_available}>
            {isPlanned && !plan ? "Show the plan" : verb}
          </button>
        </Submit>
      </form>
      {running.question}
    </Card>
  );
}
