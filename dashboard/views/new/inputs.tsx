import type { VNode } from "preact";
import { useLocation } from "preact-iso/router";
import { useMemo, useState } from "preact/hooks";
import { request, url, type ApiError } from "../../api/client.js";
import type { Blueprint, Definitions, Execution, Preview, Values } from "../../api/resources.js";
import { useAction } from "../../api/use-action.js";
import { useResource } from "../../api/use-resource.js";
import { Card, Heading, HOME } from "../../components/layout.js";
import { Notice, Pending, Submit } from "../../components/notice.js";
import { COMMON_INPUTS, Fields } from "../../forms/fields.js";
import { useForm } from "../../forms/use-form.js";
import { Plan } from "../plan.js";

/** The deployment's name is a field of the same form, under a key that no input is likely to have. */
const NAME = "(name)";

const TRAIL = [HOME, { href: "/new", label: "New deployment" }];

export function NewDeployment({ blueprint: id }: { blueprint: string }): VNode {
  const blueprint = useResource<Blueprint>(url`/blueprints/${id}`);
  return (
    <>
      <Heading title={`Deploy ${id}`} trail={TRAIL} />
      {blueprint.data ? <InstallForm key={id} blueprint={blueprint.data} /> : <Pending on={[blueprint]} />}
    </>
  );
}

async function install(id: string, blueprintId: string, inputs: Values): Promise<Execution> {
  await request("PUT", url`/deployments/${id}`, { blueprint_id: blueprintId, inputs });
  try {
    return await request<Execution>("POST", "/executions", { deployment_id: id, workflow_id: "install" });
  } catch (error) {
    // The empty deployment would hold the name against the next attempt. The server keeps one that has begun.
    await request("DELETE", url`/deployments/${id}`).catch(() => undefined);
    throw error;
  }
}

function InstallForm({ blueprint }: { blueprint: Blueprint }): VNode {
  const { route } = useLocation();
  const definitions = useMemo<Definitions>(
    () => ({
      [NAME]: {
        type: "string",
        display_label: "Deployment name",
        description: "Letters, digits, dots, dashes and underscores.",
      },
      ...blueprint.plan.inputs,
    }),
    [blueprint],
  );
  const form = useForm(`new/${blueprint.id}`, definitions);
  const action = useAction();
  const [planned, setPlanned] = useState<{ texts: string; preview: Preview }>();
  const texts = JSON.stringify(form.texts);

  const attempt = (task: (name: string, inputs: Values) => Promise<void>) => {
    action.clear();
    const values = form.read();
    if (!values) return;
    const { [NAME]: name, ...inputs } = values;
    action.run(() => task(name as string, inputs).catch((error: ApiError) => form.place(blameName(error))));
  };
  const plan = (event: Event) => {
    event.preventDefault();
    attempt(async (_name, inputs) => {
      setPlanned(undefined);
      setPlanned({ texts, preview: await request<Preview>("POST", "/plans", { blueprint_id: blueprint.id, inputs }) });
    });
  };
  const start = () =>
    attempt(async (name, inputs) => {
      const execution = await install(name, blueprint.id, inputs);
      form.reset();
      route(url`/executions/${execution.id}`);
    });

  return (
    <form class="stack" onSubmit={plan}>
      {blueprint.description && <p class="muted">{blueprint.description}</p>}
      {blueprint.plan.unsupported.length > 0 && (
        <Notice tone="bad">
          <strong>This blueprint cannot be installed here.</strong>
          <p class="prose">{blueprint.plan.unsupported.join("\n")}</p>
        </Notice>
      )}
      <Card title="Inputs">
        <div class="padded">
          <Fields form={form} upFront={COMMON_INPUTS} />
        </div>
      </Card>
      <Submit action={action}>
        <button class="button">Show the plan</button>
        <button class="button primary" type="button" onClick={start}>
          Install
        </button>
      </Submit>
      {planned?.texts === texts && <Plan preview={planned.preview} />}
    </form>
  );
}

function blameName(error: ApiError): ApiError {
  if (error.problem?.code === "already-exists" || error.problem?.code === "bad-id") error.problem.input = NAME;
  return error;
}
