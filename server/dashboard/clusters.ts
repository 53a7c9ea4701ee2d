import type { FastifyInstance, FastifyReply } from "fastify";
import * as z from "zod";
import { coerce } from "../../orchestrator/inputs/read.js";
import type { Manager } from "../../orchestrator/manager/manager.js";
import { list } from "../http/listing.js";
import { Values } from "../http/requests.js";
import type { ById } from "../http/route.js";
import type { Statuses } from "./statuses.js";

const Inputs = z.object({ inputs: Values.default({}) });
const PlanRequest = z.union([
  Inputs.extend({ deployment_id: z.string() }),
  Inputs.extend({ blueprint_id: z.string() }),
]);
const DECISIONS_SHOWN = 500;

/** Nobody waits for the answer to a request whose connection has closed. */
function whileConnected(reply: FastifyReply): AbortSignal {
  const controller = new AbortController();
  reply.raw.once("close", () => controller.abort());
  return controller.signal;
}

/** What the page needs to know of a cluster, and Cloudify's API has no word for. */
export function clusterRoutes(api: FastifyInstance, manager: Manager, statuses: Statuses): void {
  const { deployments, blueprints, events } = manager;

  api.get("/cluster-statuses", ({ query }) =>
    list(
      deployments.list().map((deployment) => statuses.of(deployment)),
      query,
    ),
  );
  api.get<ById>("/deployments/:id/status", ({ params }) => statuses.of(deployments.get(params.id)));
  api.get<ById>("/deployments/:id/kubeconfig", ({ params }, reply) =>
    manager.inspect(params.id, "kubeadm.kubeconfig", {}, { signal: whileConnected(reply) }),
  );
  api.get<ById>("/deployments/:id/decisions", ({ params, query }) => {
    const filter = { deploymentId: deployments.get(params.id).id, executionId: null };
    return list(events.list(filter, { size: DECISIONS_SHOWN, descending: true }), query);
  });
  api.post("/plans", ({ body }, reply) => {
    const request = PlanRequest.parse(body);
    const deploymentId = "deployment_id" in request ? request.deployment_id : undefined;
    const blueprintId = "deployment_id" in request ? undefined : request.blueprint_id;
    const { plan } = blueprints.get(blueprintId ?? deployments.get(deploymentId ?? "").blueprint_id);
    const inputs = coerce(request.inputs, plan.inputs, plan.data_types);
    return manager.plan({ deploymentId, blueprintId, inputs, signal: whileConnected(reply) });
  });
}
