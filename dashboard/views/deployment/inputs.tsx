import type { VNode } from "preact";
import { useLocation } from "preact-iso/router";
import { useState } from "preact/hooks";
import { request, url } from "../../api/client.js";
import type { Blueprint, Definitions, Deployment, Preview, Values } from "../../api/resources.js";
import { useAction } from "../../api/use-action.js";
import { useResource } from "../../api/use-resource.js";
import { useConfirmedAction } from "../../components/confirm.js";
import { Card } from "../../components/layout.js";
import { Pending, Submit } from "../../components/notice.js";
import { COMMON_INPUTS, Fields } from "../../forms/fields.js";
import { useForm } from "../../forms/use-form.js";
import { hasChanges, Plan } from "../plan.js";

export function EditInputs({ deployment }: { deployment: Deployment }): VNode {
  const blueprint = useResource<Blueprint>(url`/blueprints/${deployment.blueprint_id}`);
  if (!blueprint.data) return <Pending on={[blueprint]} />;
  return <UpdateForm deployment={deployment} definitions={blueprint.data.plan.inputs} />;
}

/** Apply is offered only with the preview of exactly what the form holds. */
function UpdateForm({ deployment, definitions }: { deployment: Deployment; definitions: Definitions }): VNode {
  const { id } = deployment;
  const { route } = useLocation();
  const form = useForm(`inputs/${id}`, definitions, deployment.inputs);
  const action = useAction();
  const applying = useConfirmedAction(id, "Apply the update");
  const [planned, setPlanned] = useState<{ texts: string; inputs: Values; preview: Preview }>();
  const texts = JSON.stringify(form.texts);
  const customised = Object.keys(definitions).filter(
    (name) => JSON.stringify(deployment.inputs[name] ?? null) !== JSON.stringify(definitions[name]?.default ?? null),
  );

  const preview = (event: Event) => {
    event.preventDefault();
    action.clear();
    applying.clear();
    setPlanned(undefined);
    const inputs = form.read();
    if (!inputs) return;
    action.run(() =>
      request<Preview>("POST", "/plans", { deployment_id: id, inputs }).then(
        (result) => setPlanned({ texts, inputs, preview: result }),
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

  return (
    <>
      <form class="stack" onSubmit={preview}>
        <Card title="Inputs">
          <div class="padded">
            <Fields form={form} upFront={[...COMMON_INPUTS, ...customised]} />
          </div>
        </Card>
        <Submit action={{ ...action, error: action.error ?? applying.error }}>
          <button class="button" type="button" onClick={form.reset}>
            Discard edits
          </button>
          <button class="button primary">Preview</button>
        </Submit>
        {planned?.texts === texts && (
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
      </form>
      {applying.question}
    </>
  );
}
