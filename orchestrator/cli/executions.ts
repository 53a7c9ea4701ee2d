import type { Properties } from "../../plugin/context.js";
import { hasEnded } from "../manager/resources.js";
import { storeUpgradedVersion } from "../manager/upgrade.js";
import { conclude, describeOutputs, follow, parametersFor, runWorkflow } from "./follow.js";
import { confirmRestore, confirmUninstall } from "./install.js";
import { confirmScale } from "./operate.js";
import { misuse, type Session } from "./session.js";

export async function start(session: Session, workflow: string): Promise<void> {
  const id = session.deploymentId();
  const parameters = parametersFor(session, id, workflow);
  if (!session.flags.dryRun) {
    await confirmLoss(session, id, workflow, parameters);
    if (workflow === "scale") await confirmScale(session, id, parameters);
  }
  const execution = await runWorkflow(session, id, workflow, parameters);
  storeUpgradedVersion(session.manager.deployments, execution);
  conclude(session, execution);
}

async function confirmLoss(session: Session, id: string, workflow: string, parameters: Properties): Promise<void> {
  const onlyPlans = (parameters.plan ?? (parameters.operation_kwargs as Properties | undefined)?.plan) === true;
  if (workflow === "uninstall" || workflow === "reinstall") await confirmUninstall(session, id);
  if (workflow === "restore" && !onlyPlans) await confirmRestore(session, id);
}

export async function resume(session: Session, operand?: string): Promise<void> {
  const { executions } = session.manager;
  const id =
    operand ?? executions.list(session.deploymentId()).at(-1)?.id ?? misuse("Nothing has run yet.", "Run install.");
  const { status, is_dry_run, deployment_id, workflow_id, parameters } = executions.get(id);
  // A cancel takes back the confirmation. A failure does not.
  if (status === "cancelled" && !is_dry_run) await confirmLoss(session, deployment_id, workflow_id, parameters);
  const execution = await follow(session, () => executions.resume(id, { concurrency: session.flags.concurrency }));
  storeUpgradedVersion(session.manager.deployments, execution);
  conclude(session, execution, () =>
    execution.workflow_id === "install" ? describeOutputs(session, execution.deployment_id) : "",
  );
}

export async function cancel(session: Session, operand?: string): Promise<void> {
  const { executions } = session.manager;
  const id =
    operand ??
    executions.list(session.deploymentId()).find((execution) => !hasEnded(execution))?.id ??
    misuse("No execution is running.", "There is nothing to cancel.");
  executions.cancel(id, { force: session.flags.force });
  session.say(`Cancelling execution ${id}`);
  const execution = await executions.wait(id);
  session.result(execution, () => `It has ended: ${execution.status_display}.`);
}
