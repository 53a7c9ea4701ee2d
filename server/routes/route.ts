import type { FastifyInstance } from "fastify";
import type { Manager } from "../../orchestrator/manager/manager.js";
import type { AuditLog } from "../auth/audit.js";
import type { Authentication } from "../auth/authentication.js";
import type { Oidc } from "../auth/oidc.js";
import type { Sessions } from "../auth/sessions.js";
import type { Tokens } from "../auth/tokens.js";
import type { Users } from "../auth/users.js";
import type { Statuses } from "../monitoring/statuses.js";
import type { Webhooks } from "../monitoring/webhooks.js";

export interface Services {
  authentication: Authentication;
  users: Users;
  sessions: Sessions;
  tokens: Tokens;
  oidc?: Oidc;
  audit: AuditLog;
  statuses: Statuses;
  webhooks: Webhooks;
}

/** Adds one kind of resource, below /api/v3.1. */
export type Routes = (api: FastifyInstance, manager: Manager, services: Services) => void;

export interface ById {
  Params: { id: string };
}
