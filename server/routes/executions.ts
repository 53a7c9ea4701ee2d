import * as z from "zod";
import type { Properties } from "../../plugin/context.js";
import { messageOf } from "../../plugin/errors.js";
import { coerce } from "../../orchestrator/inputs/read.js";
import type { Execution } from "../../orchestrator/store/resources.js";
import { storeUpgradedVersion } from "./stored-version.js";
import type { User } from "../../orchestrator/workflows/consent.js";
import { notOffered } from "../http/errors.js";
import { Flag, list, OWNERSHIP, project } from "../http/listing.js";
import { refuseOptions, Values } from "../http/requests.js";
import type { ById, Routes } from "./route.js";

const Name = z.union([z.string(), z.number().transform(String)]).nullish();
const Start = z.looseObject({
  deployment_id: z.string(),
  workflow_id: z.string(),
  parameters: Values.nullish(),
  allow_custom_parameters: Flag,
  dry_run: Flag,
  confirm: Name,
});
const Action = z.object({
  action: z.enum(["cancel", "force-cancel", "kill", "resume", "force-resume"]),
  confirm: Name,
});
const Update = z.looseObject({
  blueprint_id: z.string().nullish(),
  inputs: Values.nullish(),
  skip_install: Flag,
  skip_uninstall: Flag,
  ignore_failure: Flag,
  preview: Flag,
  /** On a Cloudify Manager, this is how an update's losses are agreed to. */
  force: Flag,
  confirm: Name,
});

function present(execution: Execution): object {
  return { ...OWNERSHIP, scheduled_for: null, ...execution };
}

/** A request agrees to its losses by naming the deployment. `cfy` can do that only among its parameters or inputs. */
function userOf(name: unknown, withCfy: string): User {
  return {
    confirm: () => Promise.resolve(Name.parse(name) ?? undefined),
    advice: `To agree, give the deployment's name as "confirm" in the request. With cfy, ${withCfy}.`,
  };
}

/** Takes `confirm` out of the values, unless the blueprint declares that name for its own use. */
function splitConfirm(values: Properties, declared: object = {}): [confirm: unknown, rest: Properties] {
  const { confirm, ...rest } = values;
  return [confirm, "confirm" in declared ? values : rest];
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
  api.post("/executions", async ({ body }, reply) => {
    const request = Start.parse(body);
    refuseOptions(request, ["force", "queue", "scheduled_time"]);
    const { deployment_id: id, workflow_id } = request;
    const workflow = deployments.get(id).workflows.find(({ name }) => name === workflow_id);
    const declared = { ...workflow?.parameters, ...workflow?.operation_inputs };
    const [confirm, parameters] = splitConfirm(request.parameters ?? {}, declared);
    const execution = await executions.start(id, workflow_id, {
      parameters,
      user: userOf(request.confirm ?? confirm, `add -p confirm=${id}`),
      allowCustomParameters: request.allow_custom_parameters,
      dryRun: request.dry_run,
    });
    return reply.code(201).send(present(watched(execution)));
  });
  api.post<ById>("/executions/:id", async ({ params: { id }, body }) => {
    const { action, confirm } = Action.parse(body);
    if (!action.endsWith("resume")) return present(executions.cancel(id, { force: action !== "cancel" }));
    const user = userOf(confirm, "start the workflow again with that confirmation: it goes on where it stopped");
    return present(watched(await executions.resume(id, { user })));
  });

  api.post<ById>("/deployment-updates/:id/update/initiate", async ({ params: { id }, body }) => {
    const request = Update.parse(body);
    if (request.preview) throw notOffered("A preview other than `kubewright plan`");
    // skip_reinstall and skip_heal ask for what an update here does anyway.
    refuseOptions(request, ["force_reinstall", "reinstall_list", "skip_drift_check", "install_first"]);
    if (request.workflow_id && request.workflow_id !== "update") throw notOffered("An update by another workflow");
    // Without an id, the deployment's own copy applies: the stored blueprint may have been replaced since.
    const blueprintId = request.blueprint_id ?? undefined;
    const { plan } = blueprints.get(blueprintId ?? deployments.get(id).blueprint_id);
    const [confirm, inputs] = splitConfirm(coerce(request.inputs ?? {}, plan.inputs, plan.data_types), plan.inputs);
    const execution = await executions.update(id, {
      blueprintId,
      user: userOf(request.force ? id : (request.confirm ?? confirm), `add -i confirm=${id}`),
      inputs,
      skipInstall: request.skip_install,
      skipUninstall: request.skip_uninstall,
      ignoreFailure: request.ignore_failure,
    });
    return { id: execution.id, execution_id: execution.id, deployment_id: id, state: "executing_workflow" };
  });
};
