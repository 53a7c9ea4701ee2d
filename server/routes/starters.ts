/** Who started each execution. One that the CLI or automatic heal started has no entry. */
import type { FastifyRequest } from "fastify";
import * as z from "zod";
import type { Manager } from "../../orchestrator/manager/manager.js";
import type { Execution } from "../../orchestrator/store/resources.js";
import { callerOf } from "../auth/roles.js";

const prefixOf = (deploymentId: string): string => `serve/started-by/${deploymentId}/`;

export function recordStarter({ settings }: Manager, request: FastifyRequest, { id, deployment_id }: Execution): void {
  settings.set(prefixOf(deployment_id) + id, callerOf(request).name);
  request.detail = `execution ${id}: ${request.detail}`;
}

export function starterOf({ settings }: Manager, { id, deployment_id }: Execution): string | undefined {
  return z.string().safeParse(settings.get(prefixOf(deployment_id) + id)).data;
}

export function forgetStarters({ settings }: Manager, deploymentId: string): void {
  for (const key of settings.keys(prefixOf(deploymentId))) settings.delete(key);
}
