import * as z from "zod";
import type { Manager } from "../../orchestrator/manager/manager.js";
import type { Deployment } from "../../orchestrator/store/resources.js";

const Policy = z.object({ enabled: z.boolean(), grace_seconds: z.number().int().min(0).max(86_400) });
export type Policy = z.infer<typeof Policy>;
export const PolicyChange = Policy.partial({ grace_seconds: true });

const DEFAULT: Policy = { enabled: false, grace_seconds: 300 };
/** With the time of creation, a later deployment of the same name does not inherit the policy. */
const Stored = z.object({ version: z.literal(1), deploymentCreatedAt: z.string(), policy: Policy });

export function readPolicy({ settings }: Pick<Manager, "settings">, { id, created_at }: Deployment): Policy {
  const stored = Stored.safeParse(settings.get(`auto-heal/${id}`)).data;
  return stored?.deploymentCreatedAt === created_at ? stored.policy : DEFAULT;
}

export function changePolicy(manager: Manager, id: string, change: z.infer<typeof PolicyChange>): Policy {
  const deployment = manager.deployments.get(id);
  const policy = {
    enabled: change.enabled,
    grace_seconds: change.grace_seconds ?? readPolicy(manager, deployment).grace_seconds,
  };
  manager.settings.set(`auto-heal/${id}`, { version: 1, deploymentCreatedAt: deployment.created_at, policy });
  manager.events.log(id, "info", describePolicy(policy));
  return policy;
}

export function describePolicy({ enabled, grace_seconds }: Policy): string {
  return enabled ? `Automatic heal is on, with a grace time of ${grace_seconds} s.` : "Automatic heal is off.";
}
