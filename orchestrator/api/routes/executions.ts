import * as z from "zod";
import { messageOf } from "../../../plugin/errors.js";
import { coerce } from "../../inputs/read.js";
import type { Execution } from "../../manager/resources.js";
import { storeUpgradedVersion } from "../../manager/upgrade.js";
import { notOffered } from "../errors.js";
import { Flag, list, OWNERSHIP, project } from "../listing.js";
import { refuseOptions } from "../requests.js";
import type { ById, Routes } from "./route.js";

const Values = z.record(z.string(), z.unknown()).nullish();
const Start = z.looseObject({
  deployment_id: z.string(),
  workflow_id: z.string(),
  parameters: Values,
  allow_custom_parameters: Flag,
  dry_run: Flag,
});
const Action = z.object({ action: z.enum(["cancel", "force-cancel", "kill", "resume", "force-resume"]) });
const Update = z.looseObject({
  blueprint_id: z.string().nullish(),
  inputs: Values,
  skip_install: Flag,
  skip_uninstall: Flag,
  ignore_failure: Flag,
  preview: Flag,
});

function present(execution: Execution): object {
  return { ...OWNERSHIP, scheduled_for: null, ...execution };
}

export const executionRoutes: Routes = (api, { executions, deployments, blueprints }) => {
  const watched = (execution: Execution): Execution => {
    if (execution.workflow_id !== "upgrade") return execution;
    executions
      .wait(execution.id)
      .then((ended) => storeUpgradedVersion(deployments, ended))
      .catch((error: unknown) => {
        process.stderr.write(`kubernetes_version of ${execution.deployment_id} was not stored: ${messageOf(error)}\n`);
      });
    return execution;
  };

  // Filtered here and not by the manager: `cfy` asks for the executions of a deployment that it has just deleted.
  api.get("/executions", ({ query }) => list(executions.list().map(present), query));
  api.get<ById>("/executions/:id", ({ params, query }) => project(present(executions.get(params.id)), query));
  api.post("/executions", ({ body }, reply) => {
    const request = Start.parse(body);
    refuseOptions(request, ["force", "queue", "scheduled_time"]);
    const execution = executions.start(request.deployment_id, request.workflow_id, {
      parameters: request.parameters ?? {},
      allowCustomParameters: request.allow_custom_parameters,
      dryRun: request.dry_run,
    });
    return reply.code(201).send(present(watched(execution)));
  });
  api.post<ById>("/executions/:id", ({ params: { id }, body }) => {
    const { action } = Action.parse(body);
    return present(
      action.endsWith("resume")
        ? watched(executions.resume(id))
        : executions.cancel(id, { force: action !== "cancel" }),
    );
  });

  api.post<ById>("/deployment-updates/:id/update/initiate", ({ params: { id }, body }) => {
    const request = Update.parse(body);
    if (request.preview) throw notOffered("A preview other than `kubewright plan`");
    // skip_reinstall and skip_heal ask for what an update here does anyway.
    refuseOptions(request, ["force", "force_reinstall", "reinstall_list", "skip_drift_check", "install_first"]);
    if (request.workflow_id && request.workflow_id !== "update") throw notOffered("An update by another workflow");
    // Without an id, the deployment's own copy applies: the stored blueprint may have been replaced since.
    const blueprintId = request.blueprint_id ?? undefined;
    const { plan } = blueprints.get(blueprintId ?? deployments.get(id).blueprint_id);
    const execution = executions.update(id, {
      blueprintId,
      inputs: coerce(request.inputs ?? {}, plan.inputs, plan.data_types),
      skipInstall: request.skip_install,
      skipUninstall: request.skip_uninstall,
      ignoreFailure: request.ignore_failure,
    });
    return { id: execution.id, execution_id: execution.id, deployment_id: id, state: "executing_workflow" };
  });
};
