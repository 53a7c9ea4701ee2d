import cookie from "@fastify/cookie";
import fastify, { type FastifyInstance } from "fastify";
import type { Manager } from "../orchestrator/manager/manager.js";
import { Authentication } from "./auth/authentication.js";
import { Sessions } from "./auth/sessions.js";
import { describeError, notOffered } from "./http/errors.js";
import { AdminPassword } from "./auth/password.js";
import { parseJson } from "./http/requests.js";
import { Statuses } from "./monitoring/statuses.js";
import { blueprintRoutes } from "./routes/blueprints.js";
import { clusterRoutes } from "./routes/clusters.js";
import { deploymentRoutes } from "./routes/deployments.js";
import { eventRoutes } from "./routes/events.js";
import { executionRoutes } from "./routes/executions.js";
import { pageRoutes, SECURITY_HEADERS } from "./routes/page.js";
import { secretRoutes } from "./routes/secrets.js";
import { sessionRoutes } from "./routes/session.js";
import { statusRoutes, VERSION } from "./routes/status.js";
import { streamRoute } from "./routes/stream.js";

const ROUTES = [
  statusRoutes,
  blueprintRoutes,
  deploymentRoutes,
  executionRoutes,
  eventRoutes,
  secretRoutes,
  clusterRoutes,
  sessionRoutes,
  streamRoute,
];

export interface Tls {
  cert: Buffer;
  key: Buffer;
}

/** Cloudify's REST API over the embedded engine. Every route needs the password, unless its config says `public`. */
export async function createServer(manager: Manager, tls?: Tls): Promise<FastifyInstance> {
  const app: FastifyInstance = fastify({
    https: tls ?? null,
    bodyLimit: 4 * 2 ** 20,
    requestTimeout: 300_000,
    // Event streams never end by themselves.
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 512 },
  });
  const password = new AdminPassword(manager.settings);
  const authentication = new Authentication(password, new Sessions(manager.settings, password));
  const statuses = new Statuses(manager);

  app.addHook("onClose", () => statuses.close());
  app.addHook("onSend", async (_, reply) => void reply.headers(SECURITY_HEADERS));
  app.addHook("onRequest", async (request, reply) => {
    if (request.url.startsWith("/api/")) reply.header("Cache-Control", "no-store");
    await authentication.admit(request);
    // Before the body is read: `cfy plugins upload` sends a zip and calls it JSON.
    if (request.is404) throw notOffered(`${request.method} ${request.url.split("?")[0]}`);
  });
  app.setErrorHandler((error, request, reply) => {
    const { status, body } = describeError(error);
    if (status === 500) console.error(`${request.method} ${request.routeOptions.url}:`, error);
    return reply.code(status).send(body);
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("application/json", { parseAs: "buffer" }, (_: unknown, body: Buffer) =>
    Promise.resolve(body).then(parseJson),
  );

  await app.register(cookie);
  await app.register(pageRoutes);
  app.get("/api/version", () => VERSION);
  for (const routes of ROUTES) {
    await app.register((api) => Promise.resolve(routes(api, manager, { authentication, statuses })), {
      prefix: "/api/v3.1",
    });
  }
  return app;
}
