import { changePolicy, PolicyChange, readPolicy } from "../auto-heal/policy.js";
import type { ById, Routes } from "../http/route.js";

export const autoHealRoutes: Routes = (api, manager) => {
  api.get<ById>("/deployments/:id/auto-heal", ({ params }) => readPolicy(manager, manager.deployments.get(params.id)));
  api.put<ById>("/deployments/:id/auto-heal", ({ params, body }) =>
    changePolicy(manager, params.id, PolicyChange.parse(body)),
  );
};
