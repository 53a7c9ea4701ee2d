import type { FastifyRequest } from "fastify";
import * as z from "zod";
import { coerce } from "../../orchestrator/inputs/read.js";
import type { Deployment, Node, NodeInstance } from "../../orchestrator/store/resources.js";
import { ADMIN, VIEWER } from "../auth/roles.js";
import { seesAll, visibleDefinitions, visibleValues } from "../auth/visibility.js";
import { operatorParameters } from "../auth/workflow-roles.js";
import { Flag, list, OWNERSHIP, project } from "../http/listing.js";
import { refuseOptions, Values } from "../http/requests.js";
import type { ById, Routes } from "./route.js";
import { forgetStarters } from "./starters.js";

const Create = z.looseObject({ blueprint_id: z.string(), inputs: Values.nullish() });
const OfDeployment = z.object({ deployment_id: z.string().optional() });

function presentInstance(request: FastifyRequest, instance: NodeInstance): object {
  return {
    ...OWNERSHIP,
    ...instance,
    runtime_properties: visibleValues(request, instance.runtime_properties),
    system_properties: visibleValues(request, instance.system_properties),
  };
}

function presentNode(request: FastifyRequest, node: Node): object {
  const whole = { ...OWNERSHIP, actual_planned_number_of_instances: node.actual_number_of_instances, ...node };
  if (seesAll(request)) return whole;
  const relationships = node.relationships.map(({ type, type_hierarchy, target_id }) => ({
    type,
    type_hierarchy,
    target_id,
  }));
  return { ...whole, properties: visibleValues(request, node.properties), operations: {}, relationships };
}

function presentDeployment(request: FastifyRequest, deployment: Deployment): object {
  const workflows = deployment.workflows.map((each) => ({
    ...each,
    parameters: visibleDefinitions(request, each.parameters),
    operation_inputs: visibleDefinitions(request, each.operation_inputs),
    operator_parameters: operatorParameters(each.name),
  }));
  return {
    labels: [],
    site_name: null,
    groups: {},
    policy_types: {},
    policy_triggers: {},
    ...OWNERSHIP,
    ...deployment,
    inputs: visibleValues(request, deployment.inputs),
    outputs: visibleDefinitions(request, deployment.outputs),
    capabilities: visibleDefinitions(request, deployment.capabilities),
    workflows,
  };
}

export const deploymentRoutes: Routes = (api, manager) => {
  const { deployments, blueprints } = manager;
  api.get("/deployments", VIEWER, (request) =>
    list(
      deployments.list().map((each) => presentDeployment(request, each)),
      request.query,
    ),
  );
  api.get<ById>("/deployments/:id", VIEWER, (request) =>
    project(presentDeployment(request, deployments.get(request.params.id)), request.query),
  );
  api.put<ById>("/deployments/:id", ADMIN, (request, reply) => {
    const create = Create.parse(request.body);
    refuseOptions(create, ["labels", "site_name"]);
    const { plan } = blueprints.get(create.blueprint_id);
    const inputs = coerce(create.inputs ?? {}, plan.inputs, plan.data_types);
    const deployment = deployments.create(request.params.id, { blueprintId: create.blueprint_id, inputs });
    return reply.code(201).send(presentDeployment(request, deployment));
  });
  api.delete<ById>("/deployments/:id", ADMIN, ({ params, query }, reply) => {
    deployments.delete(params.id, z.object({ force: Flag }).parse(query));
    forgetStarters(manager, params.id);
    return reply.code(204).send();
  });
  for (const part of ["outputs", "capabilities"] as const) {
    api.get<ById>(`/deployments/:id/${part}`, VIEWER, (request) => ({
      deployment_id: request.params.id,
      [part]: visibleValues(request, deployments[part](request.params.id)),
    }));
  }

  api.get("/nodes", VIEWER, (request) => {
    const nodes = deployments.nodes(OfDeployment.parse(request.query).deployment_id);
    return list(
      nodes.map((node) => presentNode(request, node)),
      request.query,
    );
  });
  api.get("/node-instances", VIEWER, (request) => {
    const instances = deployments.instances(OfDeployment.parse(request.query).deployment_id);
    return list(
      instances.map((instance) => presentInstance(request, instance)),
      request.query,
    );
  });
  api.get<ById>("/node-instances/:id", VIEWER, (request) =>
    project(presentInstance(request, deployments.instance(request.params.id)), request.query),
  );
};
