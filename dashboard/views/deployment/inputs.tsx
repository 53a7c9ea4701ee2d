import type { VNode } from "preact";
import { useLocation } from "preact-iso/router";
import { useState } from "preact/hooks";
import { hasRole, request, url } from "../../api/client.js";
import type { Preview, Values } from "../../api/resources.js";
import { useAction } from "../../api/use-action.js";
import { useConfirmedAction } from "../../components/confirm.js";
import { Pending, Submit } from "../../components/notice.js";
import { InputsEditor } from "../../forms/inputs-editor.js";
import type { Schema } from "../../forms/schema.js";
import { useForm } from "../../forms/use-form.js";
import { useInputSchema } from "../../forms/use-input-schema.js";
import { hasChanges, Plan } from "../plan.js";
import { inputsInUse } from "./inputs-in-use.js";
import { draftName, type DeploymentView } from "./view.js";

export function EditInputs(view: DeploymentView): VNode {
  const resource = useInputSchema(view.deployment.blueprint_id);
  return resource.data ? <UpdateForm {...view} declared={resource.data.schema} /> : <Pending on={[resource]} />;
}

/** Apply is offered only with the preview of exactly what the form holds. */
function UpdateForm({ deployment, status, declared }: DeploymentView & { declared: Schema }): VNode {
  const { id } = deployment;
  const { route } = useLocation();
  const { schema, ...inUse } = inputsInUse(deployment, status, declared);
  const form = useForm(draftName(deployment, "inputs"), schema, inUse);
  const action = useAction();
  const applying = useConfirmedAction(id, "Apply the update");
  const [planned, setPlanned] = useState<{ state: string; inputs: Values; preview: Preview }>();
  const state = JSON.stringify(form.values);

  const preview = (event: Event) => {
    event.preventDefault();
    action.clear();
    applying.clear();
    setPlanned(undefined);
    const inputs = form.read();
    if (!inputs) return;
    action.run(() =>
      request<Preview>("POST", "/plans", { deployment_id: id, inputs }).then(
        (result) => setPlanned({ state, inputs, preview: result }),
        form.place,
      ),
    );
  };
  const apply = async (inputs: Values, confirm?: string) => {
    const update = await request<{ execution_id: string }>("POST", url`/deployment-updates/${id}/update/initiate`, {
      inputs,
      confirm,
    });
    form.reset();
    route(url`/executions/${update.execution_id}`);
  };

  if (!hasRole("admin")) return <InputsEditor form={form} readOnly />;
  return (
    <>
      <form class="stack" onSubmit={preview}>
        <InputsEditor form={form}>
          <Submit action={{ ...action, error: action.error ?? applying.error }}>
            <button class="button" type="button" onClick={form.reset}>
              Discard edits
            </button>
            <button class="button primary">Preview</button>
          </Submit>
          {planned?.state === state && (
            <Plan preview={planned.preview}>
              {hasChanges(planned.preview) && (
                <button
                  class="button primary"
                  type="button"
                  disabled={applying.busy}
                  onClick={() =>
                    applying.run((confirm) => apply(planned.inputs, confirm).catch(form.place), planned.preview.losses)
                  }
                >
                  Apply
                </button>
              )}
            </Plan>
          )}
        </InputsEditor>
      </form>
      {applying.question}
    </>
  );
}
