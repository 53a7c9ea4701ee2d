import type { FastifyInstance } from "fastify";
import type { Authentication } from "../auth/authentication.js";
import type { Statuses } from "../monitoring/statuses.js";
import type { Manager } from "../../orchestrator/manager/manager.js";

export interface Services {
  authentication: Authentication;
  statuses: Statuses;
}

/** Adds one kind of resource, below /api/v3.1. */
export type Routes = (api: FastifyInstance, manager: Manager, services: Services) => void;

export interface ById {
  Params: { id: string };
}
