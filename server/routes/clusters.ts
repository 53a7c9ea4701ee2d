import type { FastifyReply } from "fastify";
import * as z from "zod";
import { coerce } from "../../orchestrator/inputs/read.js";
import { changePolicy, PolicyChange, readPolicy } from "../auto-heal/policy.js";
import type { Deployment } from "../../orchestrator/store/resources.js";
import { list } from "../http/listing.js";
import { Values } from "../http/requests.js";
import type { ById, Routes } from "./route.js";

const PlanRequest = z
  .object({ deployment_id: z.string().optional(), blueprint_id: z.string().optional(), inputs: Values.default({}) })
  .refine((request) => request.deployment_id ?? request.blueprint_id, "needs deployment_id or blueprint_id");
const DECISIONS_SHOWN = 500;

/** Aborts when the client goes away. */
function whileConnected(reply: FastifyReply): AbortSignal {
  const controller = new AbortController();
  reply.raw.once("close", () => controller.abort());
  return controller.signal;
}

/** The routes about clusters that Cloudify's API lacks. */
export const clusterRoutes: Routes = (api, manager, { statuses }) => {
  const { deployments, blueprints, events } = manager;

  const statusOf = (deployment: Deployment) => statuses.of(deployment);
  api.get("/cluster-statuses", ({ query }) => list(deployments.list().map(statusOf), query));
  api.get<ById>("/deployments/:id/status", ({ params }) => statuses.of(deployments.get(params.id)));
  api.get<ById>("/deployments/:id/kubeconfig", ({ params }, reply) =>
    manager.inspect(params.id, "kubeadm.kubeconfig", {}, { signal: whileConnected(reply) }),
  );
  api.get<ById>("/deployments/:id/auto-heal", ({ params }) => readPolicy(manager, deployments.get(params.id)));
  api.put<ById>("/deployments/:id/auto-heal", ({ params, body }) =>
    changePolicy(manager, params.id, PolicyChange.parse(body)),
  );
  api.get<ById>("/deployments/:id/decisions", ({ params, query }) => {
    const filter = { deploymentId: deployments.get(params.id).id, executionId: null };
    return list(events.list(filter, { size: DECISIONS_SHOWN, descending: true }), query);
  });
  api.post("/plans", ({ body }, reply) => {
    const { deployment_id: deploymentId, blueprint_id: blueprintId, inputs: given } = PlanRequest.parse(body);
    const { plan } = blueprints.get(blueprintId ?? deployments.get(deploymentId ?? "").blueprint_id);
    const inputs = coerce(given, plan.inputs, plan.data_types);
    return manager.plan({ deploymentId, blueprintId, inputs, signal: whileConnected(reply) });
  });
};
