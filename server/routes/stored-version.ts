/** Keeps the input kubernetes_version in step with upgrades, so that no later plan advises a downgrade. */
import type { Properties } from "../../plugin/context.js";
import type { Execution } from "../../orchestrator/store/resources.js";
import type { Deployments } from "../../orchestrator/manager/deployments.js";

/** Changes some of the stored inputs, and runs nothing. */
export function storeInputs(deployments: Deployments, id: string, changes: Properties): void {
  deployments.revise(id, { inputs: { ...deployments.get(id).inputs, ...changes }, instances: "keep" });
}

/** For an execution that has ended. A failed upgrade counts once the control plane runs its version. */
export function storeUpgradedVersion(deployments: Deployments, execution: Execution): void {
  const { deployment_id: id, workflow_id, status, is_dry_run, parameters } = execution;
  const { version: given, plan } = (parameters.operation_kwargs ?? {}) as Properties;
  if (workflow_id !== "upgrade" || is_dry_run || plan === true || typeof given !== "string" || !given) return;
  const version = given.replace(/^v/, "");
  const stored = deployments.get(id).inputs.kubernetes_version;
  if (stored === undefined || stored === version) return;
  const isRunning = deployments
    .instances(id)
    .some(({ runtime_properties: { record } }) => (record as Properties | undefined)?.version === version);
  if (status === "terminated" || isRunning) storeInputs(deployments, id, { kubernetes_version: version });
}
