/** Previews, and the install that begins with one. */
import type { FastifyReply } from "fastify";
import * as z from "zod";
import { own } from "../../orchestrator/dsl/values.js";
import { coerce } from "../../orchestrator/inputs/read.js";
import { checkNewId } from "../../orchestrator/manager/blueprints.js";
import { SHIPPED } from "../../plugin/blueprint/layout.js";
import { inputsSchema } from "../../plugin/blueprint/schema.js";
import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { ADMIN, callerOf, OPERATOR, VIEWER } from "../auth/roles.js";
import { checkMayRun } from "../auth/workflow-roles.js";
import { Values, whileConnected } from "../http/requests.js";
import { withBackupDefaults } from "./backup-defaults.js";
import type { ById, Routes } from "./route.js";
import { recordStarter } from "./starters.js";

const inputs = Values.default({});
const PlanRequest = z
  .object({ deployment_id: z.string().optional(), blueprint_id: z.string().optional(), inputs })
  .refine((request) => request.deployment_id ?? request.blueprint_id, "needs deployment_id or blueprint_id");
const Install = z.object({ deployment_id: z.string(), blueprint_id: z.string(), inputs });
const WorkflowPlan = z.object({ deployment_id: z.string(), workflow_id: z.string(), parameters: inputs });

export const planRoutes: Routes = (api, manager) => {
  const { deployments, blueprints, executions } = manager;
  const convert = (blueprintId: string, given: Properties) => {
    const { plan } = blueprints.get(blueprintId);
    return coerce(given, plan.inputs, plan.data_types);
  };
  const planInstall = async (request: z.infer<typeof Install>, reply: FastifyReply) => {
    const { deployment_id: deploymentId, blueprint_id: blueprintId } = request;
    checkNewId(
      "deployment",
      deploymentId,
      deployments.list().some(({ id }) => id === deploymentId),
    );
    const signal = whileConnected(reply);
    const preview = await manager.plan({
      deploymentId,
      blueprintId,
      inputs: convert(blueprintId, request.inputs),
      signal,
    });
    signal.throwIfAborted();
    return preview;
  };

  // A blueprint of the user's that is built on the plugin is taken to mean the same by an input of the same name.
  api.get<ById>("/blueprints/:id/input-schema", VIEWER, ({ params }) => {
    const { plan, main_file_name } = blueprints.get(params.id);
    const usesPlugin = plan.nodes.some((node) => node.type_hierarchy.includes("cloudify.nodes.kubeadm.Cluster"));
    const layout = own(SHIPPED, main_file_name) ?? SHIPPED["cluster.yaml"];
    return usesPlugin && layout ? inputsSchema(layout) : {};
  });
  api.post("/plans", ADMIN, ({ body }, reply) => {
    const { deployment_id: deploymentId, blueprint_id: blueprintId, inputs: given } = PlanRequest.parse(body);
    const converted = convert(blueprintId ?? deployments.get(deploymentId ?? "").blueprint_id, given);
    return manager.plan({ deploymentId, blueprintId, inputs: converted, signal: whileConnected(reply) });
  });
  api.post("/install-plans", ADMIN, ({ body }, reply) => planInstall(Install.parse(body), reply));

  // One request, so that neither a bad input nor a lost connection leaves an empty deployment behind.
  api.post("/installs", ADMIN, async (request, reply) => {
    const install = Install.parse(request.body);
    const { deployment_id: id, blueprint_id: blueprintId } = install;
    request.detail = `${id} from ${blueprintId}`;
    await planInstall(install, reply);
    deployments.create(id, { blueprintId, inputs: convert(blueprintId, install.inputs) });
    const execution = await executions.start(id, "install").catch((error: unknown) => {
      deployments.delete(id);
      throw error;
    });
    recordStarter(manager, request, execution);
    return reply.code(201).send(execution);
  });

  // It runs outside any execution, so a plan that is refused does not count as a failed workflow.
  api.post("/workflow-plans", OPERATOR, async (request, reply) => {
    const { deployment_id: id, workflow_id: name, parameters } = WorkflowPlan.parse(request.body);
    request.detail = `${name} on ${id}`;
    checkMayRun(callerOf(request), name, parameters);
    const workflow = deployments.get(id).workflows.find((each) => each.name === name);
    if (!workflow?.operation_inputs.plan) {
      throw new KubewrightError({ code: "unknown-workflow", message: `${id} has no workflow ${name} with a plan.` });
    }
    const declared = workflow.operation_inputs;
    const given = Object.entries(withBackupDefaults(manager, workflow, parameters));
    const kwargs = coerce(Object.fromEntries(given.filter(([key]) => Object.hasOwn(declared, key))), declared);
    const steps: string[] = [];
    const warnings: string[] = [];
    await manager.inspect(
      id,
      String(workflow.parameters.operation?.default),
      { ...kwargs, plan: true },
      {
        signal: whileConnected(reply),
        onLog: (level, message) => level !== "debug" && (level === "info" ? steps : warnings).push(message),
      },
    );
    return { steps, warnings };
  });
};
