import type { VNode } from "preact";
import { useLocation } from "preact-iso/router";
import { useState } from "preact/hooks";
import { request, url, type ApiError } from "../../api/client.js";
import type { Blueprint, Execution, Preview } from "../../api/resources.js";
import { useAction } from "../../api/use-action.js";
import { Heading, HOME } from "../../components/layout.js";
import { Notice, Pending, Submit } from "../../components/notice.js";
import { InputsEditor, NAME } from "../../forms/inputs-editor.js";
import type { Schema } from "../../forms/schema.js";
import { WithSecrets } from "../../forms/secrets.js";
import { useForm } from "../../forms/use-form.js";
import { useInputSchema } from "../../forms/use-input-schema.js";
import { toText } from "../../forms/values.js";
import { Plan } from "../plan.js";

const TRAIL = [HOME, { href: "/new", label: "New deployment" }];
const NAME_FIELD = {
  type: "string",
  title: "Deployment name",
  description: "Letters, digits, dots, dashes and underscores.",
};

export function NewDeployment({ blueprint: id }: { blueprint: string }): VNode {
  const resource = useInputSchema(id);
  return (
    <WithSecrets>
      <Heading title={`Deploy ${id}`} trail={TRAIL} />
      {resource.data ? <InstallForm key={id} {...resource.data} /> : <Pending on={[resource]} />}
    </WithSecrets>
  );
}

function InstallForm({
  blueprint,
  schema: { properties, required = [] },
}: {
  blueprint: Blueprint;
  schema: Schema;
}): VNode {
  const { route } = useLocation();
  const schema = { properties: { [NAME]: NAME_FIELD, ...properties }, required: [NAME, ...required] };
  const form = useForm(`new/${blueprint.id}`, schema, { extra: [NAME] });
  const action = useAction();
  const [planned, setPlanned] = useState<{ state: string; preview: Preview }>();
  const state = JSON.stringify(form.values);

  const send = <T,>(event: Event, path: string, then: (answer: T) => void) => {
    event.preventDefault();
    action.clear();
    setPlanned(undefined);
    const values = form.read();
    if (!values) return;
    const { [NAME]: name, ...inputs } = values;
    const body = { deployment_id: toText(name), blueprint_id: blueprint.id, inputs };
    action.run(() => request<T>("POST", path, body).then(then, (error: ApiError) => form.place(blameName(error))));
  };
  const plan = (event: Event) => send<Preview>(event, "/install-plans", (preview) => setPlanned({ state, preview }));
  const install = (event: Event) =>
    send<Execution>(event, "/installs", ({ id }) => {
      form.reset();
      route(url`/executions/${id}`);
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
      <InputsEditor form={form}>
        <Submit action={action}>
          <button class="button">Show the plan</button>
          <button class="button primary" type="button" onClick={install}>
            Install
          </button>
        </Submit>
        {planned?.state === state && <Plan preview={planned.preview} />}
      </InputsEditor>
    </form>
  );
}

function blameName(error: ApiError): ApiError {
  if (error.problem?.code === "already-exists" || error.problem?.code === "bad-id") error.problem.input = NAME;
  return error;
}
