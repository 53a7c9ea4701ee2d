import { hasRole, url } from "../../api/client.js";
import type { Deployment, Instance, Status, Workflow } from "../../api/resources.js";

/** What every tab of a deployment is drawn from. */
export interface DeploymentView {
  deployment: Deployment;
  instances: Instance[];
  status?: Status;
}

export function workflowUrl({ id }: Deployment, workflow: string, preset?: Record<string, string>): string {
  return url`/deployments/${id}/workflows/${workflow}` + (preset ? `?${new URLSearchParams(preset)}` : "");
}

/** With the time of creation, a later deployment of the same name does not inherit a draft. */
export function draftName({ id, created_at }: Deployment, form = ""): string {
  return `deployment/${id}/${created_at}/${form}`;
}

/** Whether it is built on the plugin, which repairs machines by heal and refuses every reinstall. */
export function isCluster({ workflows }: Deployment): boolean {
  return workflows.some(({ parameters }) => String(parameters.operation?.default).startsWith("kubeadm."));
}

/** The workflows that the user may run. An update needs new inputs, which the Inputs tab collects. */
export function workflowsOf(deployment: Deployment): Workflow[] {
  const hidden = isCluster(deployment) ? ["update", "reinstall"] : ["update"];
  return deployment.workflows.filter(
    ({ name, operator_parameters }) => !hidden.includes(name) && hasRole(operator_parameters ? "operator" : "admin"),
  );
}

export function offers(deployment: Deployment, workflow: string): boolean {
  return workflowsOf(deployment).some(({ name, is_available }) => name === workflow && is_available);
}

export function addressOf({ runtime_properties: { ip } }: Instance): string | undefined {
  return typeof ip === "string" ? ip : undefined;
}

/** Whether anything of the deployment may exist on a machine. A cluster's first step only checks the machines. */
export function hasBegun({ deployment, instances }: DeploymentView): boolean {
  const live = instances.filter(({ state }) => state !== "uninitialized" && state !== "deleted");
  const isCheck = ({ host_id, state }: Instance) => host_id === null && ["initializing", "creating"].includes(state);
  const onlyChecked = isCluster(deployment) && !deployment.was_installed && live.length === 1 && live.every(isCheck);
  return live.length > 0 && !onlyChecked;
}
