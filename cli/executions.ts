import { hasEnded } from "../orchestrator/store/resources.js";
import { storeUpgradedVersion } from "../server/routes/stored-version.js";
import { conclude, describeOutputs, follow, parametersFor, runWorkflow } from "./follow.js";
import { misuse, type Session } from "./session.js";

export async function start(session: Session, workflow: string): Promise<void> {
  const id = session.deploymentId();
  const parameters = parametersFor(session, id, workflow);
  const execution = await runWorkflow(session, id, workflow, parameters);
  storeUpgradedVersion(session.manager.deployments, execution);
  conclude(session, execution);
}

export async function resume(session: Session, operand?: string): Promise<void> {
  const { executions } = session.manager;
  const id =
    operand ?? executions.list(session.deploymentId()).at(-1)?.id ?? misuse("Nothing has run yet.", "Run install.");
  const execution = await follow(session, executions.get(id).deployment_id, (options) =>
    executions.resume(id, options),
  );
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
