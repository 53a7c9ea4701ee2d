import { url } from "../../api/client.js";
import type { Deployment, Instance, Status } from "../../api/resources.js";

/** What every tab of a deployment is drawn from. */
export interface DeploymentView {
  deployment: Deployment;
  instances: Instance[];
  status?: Status;
}

export function workflowUrl({ id }: Deployment, workflow: string, preset?: Record<string, string>): string {
  return url`/deployments/${id}/workflows/${workflow}` + (preset ? `?${new URLSearchParams(preset)}` : "");
}

export function offers({ workflows }: Deployment, workflow: string): boolean {
  return workflows.some(({ name, is_available }) => name === workflow && is_available);
}

export function addressOf({ runtime_properties: { ip } }: Instance): string | undefined {
  return typeof ip === "string" ? ip : undefined;
}

/** Whether anything of the deployment may exist on a machine. */
export function hasBegun(instances: Instance[]): boolean {
  return instances.some(({ state }) => state !== "uninitialized" && state !== "deleted");
}
