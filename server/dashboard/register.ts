import cookie from "@fastify/cookie";
import type { FastifyInstance } from "fastify";
import type { Manager } from "../../orchestrator/manager/manager.js";
import type { Authentication } from "../auth/authentication.js";
import { AdminPassword } from "../auth/password.js";
import { blueprintRoutes } from "./blueprints.js";
import { clusterRoutes } from "./clusters.js";
import { pageRoutes, SECURITY_HEADERS } from "./page.js";
import { Sessions } from "../auth/sessions.js";
import { signInRoutes } from "../auth/sign-in.js";
import { Statuses } from "./statuses.js";
import { streamRoute } from "./stream.js";

/** Adds the page, and under `prefix` the routes that it needs beyond Cloudify's. */
export async function registerDashboard(
  app: FastifyInstance,
  manager: Manager,
  authentication: Authentication,
  prefix: string,
): Promise<void> {
  app.addHook("onSend", async (_, reply) => void reply.headers(SECURITY_HEADERS));
  await app.register(cookie);
  await app.register(pageRoutes);

  const sessions = new Sessions(manager.settings, new AdminPassword(manager.settings));
  const routes = (api: FastifyInstance) => {
    const statuses = new Statuses(manager, streamRoute(api, manager.events, sessions));
    api.addHook("onClose", () => statuses.close());
    signInRoutes(api, authentication, sessions);
    clusterRoutes(api, manager, statuses);
    blueprintRoutes(api, manager.blueprints);
  };
  await app.register((api) => Promise.resolve(routes(api)), { prefix });
}
