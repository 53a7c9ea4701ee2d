import type { FastifyRequest } from "fastify";
import * as z from "zod";
import type { Properties } from "../../plugin/context.js";
import { messageOf } from "../../plugin/errors.js";
import { coerce } from "../../orchestrator/inputs/read.js";
import type { Execution } from "../../orchestrator/store/resources.js";
import { storeUpgradedVersion } from "./stored-version.js";
import type { User } from "../../orchestrator/workflows/consent.js";
import { ADMIN, callerOf, OPERATOR, VIEWER } from "../auth/roles.js";
import { visibleValues } from "../auth/visibility.js";
import { checkMayRun, givenParameters } from "../auth/workflow-roles.js";
import { notOffered } from "../http/errors.js";
import { Flag, list, OWNERSHIP, project } from "../http/listing.js";
import { refuseOptions, Values } from "../http/requests.js";
import { backupDefaults, withBackupDefaults } from "./backup-defaults.js";
import type { ById, Routes } from "./route.js";
import { recordStarter, starterOf } from "./starters.js";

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

/** For the audit record. Values are left out, since a command or an input may hold a credential. */
function describe(workflow: string, deployment: string, given: Properties): string {
  const names = Object.keys(given).join(", ");
  return `${workflow} on ${deployment}${names && `, with ${names}`}`;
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

export const executionRoutes: Routes = (api, manager) => {
  const { executions, deployments, blueprints } = manager;
  const workflowOf = (id: string, name: string) => deployments.get(id).workflows.find((each) => each.name === name);
  const present = (request: FastifyRequest, execution: Execution): object => {
    const started_by = starterOf(manager, execution) ?? null;
    return {
      ...OWNERSHIP,
      created_by: started_by ?? OWNERSHIP.created_by,
      started_by,
      scheduled_for: null,
      ...execution,
      parameters: visibleValues(request, execution.parameters),
    };
  };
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
  api.get("/executions", VIEWER, (request) => {
    const all = executions.list().map((execution) => present(request, execution));
    return list(all, request.query);
  });
  api.get<ById>("/executions/:id", VIEWER, (request) =>
    project(present(request, executions.get(request.params.id)), request.query),
  );
  api.post("/executions", OPERATOR, async (request, reply) => {
    const start = Start.parse(request.body);
    refuseOptions(start, ["force", "queue", "scheduled_time"]);
    const { deployment_id: id, workflow_id } = start;
    const workflow = workflowOf(id, workflow_id);
    const declared = { ...workflow?.parameters, ...workflow?.operation_inputs };
    const [confirm, parameters] = splitConfirm(start.parameters ?? {}, declared);
    request.detail = describe(workflow_id, id, parameters);
    checkMayRun(callerOf(request), workflow_id, parameters);
    const execution = await executions.start(id, workflow_id, {
      parameters: withBackupDefaults(manager, workflow, parameters),
      user: userOf(start.confirm ?? confirm, `add -p confirm=${id}`),
      allowCustomParameters: start.allow_custom_parameters,
      dryRun: start.dry_run,
    });
    recordStarter(manager, request, execution);
    return reply.code(201).send(present(request, watched(execution)));
  });
  api.post<ById>("/executions/:id", OPERATOR, async (request) => {
    const { action, confirm } = Action.parse(request.body);
    const { id, deployment_id, workflow_id, parameters } = executions.get(request.params.id);
    request.detail = `${action} ${describe(workflow_id, deployment_id, {})}`;
    // Whoever could not resume an execution must not be able to stop it halfway either.
    const workflow = workflowOf(deployment_id, workflow_id);
    checkMayRun(
      callerOf(request),
      workflow_id,
      givenParameters(parameters, workflow, backupDefaults(manager, workflow)),
    );
    if (!action.endsWith("resume")) return present(request, executions.cancel(id, { force: action !== "cancel" }));
    const user = userOf(confirm, "start the workflow again with that confirmation: it goes on where it stopped");
    return present(request, watched(await executions.resume(id, { user })));
  });

  api.post<ById>("/deployment-updates/:id/update/initiate", ADMIN, async (request) => {
    const { id } = request.params;
    const update = Update.parse(request.body);
    if (update.preview) throw notOffered("A preview other than `kubewright plan`");
    // skip_reinstall and skip_heal ask for what an update here does anyway.
    refuseOptions(update, ["force_reinstall", "reinstall_list", "skip_drift_check", "install_first"]);
    if (update.workflow_id && update.workflow_id !== "update") throw notOffered("An update by another workflow");
    // Without an id, the deployment's own copy applies: the stored blueprint may have been replaced since.
    const blueprintId = update.blueprint_id ?? undefined;
    const { plan } = blueprints.get(blueprintId ?? deployments.get(id).blueprint_id);
    const [confirm, inputs] = splitConfirm(coerce(update.inputs ?? {}, plan.inputs, plan.data_types), plan.inputs);
    request.detail = describe("update", id, inputs);
    const execution = await executions.update(id, {
      blueprintId,
      user: userOf(update.force ? id : (update.confirm ?? confirm), `add -i confirm=${id}`),
      inputs,
      skipInstall: update.skip_install,
      skipUninstall: update.skip_uninstall,
      ignoreFailure: update.ignore_failure,
    });
    recordStarter(manager, request, execution);
    return { id: execution.id, execution_id: execution.id, deployment_id: id, state: "executing_workflow" };
  });
};
