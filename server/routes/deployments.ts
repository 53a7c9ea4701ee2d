import * as z from "zod";
import { coerce } from "../../orchestrator/inputs/read.js";
import type { Deployment, Node, NodeInstance } from "../../orchestrator/store/resources.js";
import { ADMIN, VIEWER } from "../auth/roles.js";
import { operatorParameters } from "../auth/workflow-roles.js";
import { Flag, list, OWNERSHIP, project } from "../http/listing.js";
import { refuseOptions, Values } from "../http/requests.js";
import type { ById, Routes } from "./route.js";
import { forgetStarters } from "./starters.js";

const Create = z.looseObject({ blueprint_id: z.string(), inputs: Values.nullish() });
const OfDeployment = z.object({ deployment_id: z.string().optional() });

function present(resource: Deployment | Node | NodeInstance): object {
  return { ...OWNERSHIP, ...resource };
}

function presentNode(node: Node): object {
  return { actual_planned_number_of_instances: node.actual_number_of_instances, ...present(node) };
}

function presentDeployment(deployment: Deployment): object {
  const workflows = deployment.workflows.map((each) => ({
    ...each,
    operator_parameters: operatorParameters(each.name),
  }));
  return {
    labels: [],
    site_name: null,
    groups: {},
    policy_types: {},
    policy_triggers: {},
    ...present(deployment),
    workflows,
  };
}

export const deploymentRoutes: Routes = (api, manager) => {
  const { deployments, blueprints } = manager;
  api.get("/deployments", VIEWER, ({ query }) => list(deployments.list().map(presentDeployment), query));
  api.get<ById>("/deployments/:id", VIEWER, ({ params, query }) =>
    project(presentDeployment(deployments.get(params.id)), query),
  );
  api.put<ById>("/deployments/:id", ADMIN, ({ params, body }, reply) => {
    const request = Create.parse(body);
    refuseOptions(request, ["labels", "site_name"]);
    const { plan } = blueprints.get(request.blueprint_id);
    const inputs = coerce(request.inputs ?? {}, plan.inputs, plan.data_types);
    const deployment = deployments.create(params.id, { blueprintId: request.blueprint_id, inputs });
    return reply.code(201).send(presentDeployment(deployment));
  });
  api.delete<ById>("/deployments/:id", ADMIN, ({ params, query }, reply) => {
    deployments.delete(params.id, z.object({ force: Flag }).parse(query));
    forgetStarters(manager, params.id);
    return reply.code(204).send();
  });
  for (const part of ["outputs", "capabilities"] as const) {
    api.get<ById>(`/deployments/:id/${part}`, VIEWER, ({ params: { id } }) => ({
      deployment_id: id,
      [part]: deployments[part](id),
    }));
  }

  api.get("/nodes", VIEWER, ({ query }) =>
    list(deployments.nodes(OfDeployment.parse(query).deployment_id).map(presentNode), query),
  );
  api.get("/node-instances", VIEWER, ({ query }) =>
    list(deployments.instances(OfDeployment.parse(query).deployment_id).map(present), query),
  );
  api.get<ById>("/node-instances/:id", VIEWER, ({ params, query }) =>
    project(present(deployments.instance(params.id)), query),
  );
};
