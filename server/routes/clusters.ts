import { ADMIN_AUDITED, OPERATOR, VIEWER } from "../auth/roles.js";
import { changePolicy, PolicyChange, readPolicy } from "../auto-heal/policy.js";
import type { Deployment } from "../../orchestrator/store/resources.js";
import { list } from "../http/listing.js";
import { whileConnected } from "../http/requests.js";
import type { ById, Routes } from "./route.js";

const DECISIONS_SHOWN = 500;

/** The routes about clusters that Cloudify's API lacks. */
export const clusterRoutes: Routes = (api, manager, { statuses }) => {
  const { deployments, events } = manager;

  const statusOf = (deployment: Deployment) => statuses.of(deployment);
  api.get("/cluster-statuses", VIEWER, ({ query }) => list(deployments.list().map(statusOf), query));
  api.get<ById>("/deployments/:id/status", VIEWER, ({ params }) => statuses.of(deployments.get(params.id)));
  api.get<ById>("/deployments/:id/kubeconfig", ADMIN_AUDITED, ({ params }, reply) =>
    manager.inspect(params.id, "kubeadm.kubeconfig", {}, { signal: whileConnected(reply) }),
  );
  api.get<ById>("/deployments/:id/auto-heal", VIEWER, ({ params }) => readPolicy(manager, deployments.get(params.id)));
  api.put<ById>("/deployments/:id/auto-heal", OPERATOR, (request) => {
    const change = PolicyChange.parse(request.body);
    request.detail = change.enabled ? "on" : "off";
    return changePolicy(manager, request.params.id, change);
  });
  api.get<ById>("/deployments/:id/decisions", VIEWER, ({ params, query }) => {
    const filter = { deploymentId: deployments.get(params.id).id, executionId: null };
    return list(events.list(filter, { size: DECISIONS_SHOWN, descending: true }), query);
  });
};
