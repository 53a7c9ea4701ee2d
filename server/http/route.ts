import type { FastifyInstance } from "fastify";
import type { Manager } from "../../orchestrator/manager/manager.js";

/** Adds one kind of resource, below /api/v3.1. */
export type Routes = (api: FastifyInstance, manager: Manager) => void;

export interface ById {
  Params: { id: string };
}
