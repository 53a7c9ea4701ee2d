import cookie from "@fastify/cookie";
import fastify, { type FastifyInstance } from "fastify";
import type { Manager } from "../orchestrator/manager/manager.js";
import { AuditLog, auditRequests } from "./auth/audit.js";
import { Authentication } from "./auth/authentication.js";
import { Oidc, type OidcSettings } from "./auth/oidc.js";
import { VIEWER } from "./auth/roles.js";
import { Sessions } from "./auth/sessions.js";
import { Tokens } from "./auth/tokens.js";
import { Users } from "./auth/users.js";
import { describeError, notOffered } from "./http/errors.js";
import { parseJson } from "./http/requests.js";
import { watchForAlerts } from "./monitoring/alerts.js";
import { collectMetrics } from "./monitoring/metrics.js";
import { Statuses } from "./monitoring/statuses.js";
import { Webhooks } from "./monitoring/webhooks.js";
import { blueprintRoutes } from "./routes/blueprints.js";
import { clusterRoutes } from "./routes/clusters.js";
import { deploymentRoutes } from "./routes/deployments.js";
import { eventRoutes } from "./routes/events.js";
import { executionRoutes } from "./routes/executions.js";
import { pageRoutes, SECURITY_HEADERS, sendPage, wantsPage } from "./routes/page.js";
import { planRoutes } from "./routes/plans.js";
import type { Services } from "./routes/route.js";
import { secretRoutes } from "./routes/secrets.js";
import { sessionRoutes } from "./routes/session.js";
import { statusRoutes, VERSION } from "./routes/status.js";
import { streamRoute } from "./routes/stream.js";
import { userRoutes } from "./routes/users.js";
import { webhookRoutes } from "./routes/webhooks.js";

export const API = "/api/v3.1";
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
  planRoutes,
  userRoutes,
  webhookRoutes,
];

export interface Tls {
  cert: Buffer;
  key: Buffer;
}

declare module "fastify" {
  interface FastifyInstance {
    /** The least role of each route, by method and path. */
    roles: Map<string, string>;
  }
}

function servicesOf(manager: Manager, oidc?: OidcSettings): Services {
  const users = new Users(manager.settings);
  const accounts = {
    users,
    sessions: new Sessions(manager.settings, users),
    tokens: new Tokens(manager.settings, users),
  };
  return {
    ...accounts,
    authentication: new Authentication(accounts),
    oidc: oidc && new Oidc(oidc),
    audit: new AuditLog(manager.home),
    statuses: new Statuses(manager),
    webhooks: new Webhooks(manager),
  };
}

/** The dashboard, the metrics and Cloudify's REST API, over the embedded engine. */
export async function createServer(
  manager: Manager,
  { tls, oidc }: { tls?: Tls; oidc?: OidcSettings } = {},
): Promise<FastifyInstance> {
  const app: FastifyInstance = fastify({
    https: tls ?? null,
    bodyLimit: 4 * 2 ** 20,
    requestTimeout: 300_000,
    // Event streams never end by themselves.
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 512 },
  });
  const services = servicesOf(manager, oidc);
  const { authentication, statuses, webhooks } = services;
  const stopAlerts = watchForAlerts(manager, statuses, webhooks);
  app.addHook("onClose", () => {
    stopAlerts();
    statuses.close();
    webhooks.close();
  });

  app.decorate("roles", new Map<string, string>());
  app.addHook("onRoute", ({ method, url, config }) => {
    if (!config?.role) throw new Error(`The route ${String(method)} ${url} declares no role.`);
    app.roles.set(`${String(method)} ${url}`, config.role);
  });
  auditRequests(app, services.audit);
  app.addHook("onSend", async (_, reply) => void reply.headers(SECURITY_HEADERS));
  app.addHook("onRequest", async (request, reply) => {
    if (request.url.startsWith("/api/")) reply.header("Cache-Control", "no-store");
    if (request.is404 && wantsPage(request)) return sendPage(reply.code(404));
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
  await pageRoutes(app);
  app.get("/api/version", VIEWER, () => VERSION);
  app.get("/metrics", VIEWER, async (_, reply) => {
    const registry = collectMetrics(manager, statuses, webhooks);
    return reply.type(registry.contentType).send(await registry.metrics());
  });
  for (const routes of ROUTES) {
    await app.register((api) => Promise.resolve(routes(api, manager, services)), {
      prefix: API,
    });
  }
  return app;
}
