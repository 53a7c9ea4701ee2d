import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { request, url } from "../../api/client.js";
import type { Execution, Values } from "../../api/resources.js";
import { FormDialog } from "../../components/dialog.js";
import { Notice } from "../../components/notice.js";
import { Field } from "../../forms/field.js";

/** What a resume would destroy, if anything. */
export function lossOf({ workflow_id, parameters, is_dry_run }: Execution): string | undefined {
  if (is_dry_run) return undefined;
  if (workflow_id === "uninstall" || workflow_id === "reinstall") return "This destroys the cluster and all its data.";
  const onlyPlans = (parameters.operation_kwargs as Values | undefined)?.plan === true;
  return workflow_id === "restore" && !onlyPlans ? "This replaces the cluster's data with the snapshot's." : undefined;
}

export function ConfirmedResume({ execution }: { execution: Execution }): VNode {
  const { id, deployment_id: deployment, workflow_id: workflow } = execution;
  const [typedName, setTypedName] = useState<string>();
  const resume = async () => {
    if (typedName?.trim() !== deployment) throw new Error("That is not the deployment's name.");
    await request("POST", url`/executions/${id}`, { action: "resume" });
  };
  return (
    <>
      <button class="button destroy" onClick={() => setTypedName("")}>
        Resume
      </button>
      {typedName !== undefined && (
        <FormDialog
          title={`Resume ${workflow} of ${deployment}`}
          verb={`Resume ${workflow}`}
          destroys
          onSubmit={resume}
          onClose={() => setTypedName(undefined)}
        >
          <Notice tone="warn">{lossOf(execution)}</Notice>
          <Field label="Deployment name" hint={`Type ${deployment} to confirm.`}>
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
        </FormDialog>
      )}
    </>
  );
}
