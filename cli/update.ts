import { randomBytes } from "node:crypto";
import { parseBlueprint } from "../orchestrator/dsl/parse.js";
import type { Execution } from "../orchestrator/store/resources.js";
import { NOTHING_TO_CHANGE } from "../orchestrator/workflows/update.js";
import { conclude, describeOutputs, follow, succeeded } from "./follow.js";
import { editedBlueprint } from "./plan.js";
import type { Session } from "./session.js";
import { requireHealthy } from "./status.js";

export async function update(session: Session, operand?: string): Promise<void> {
  const { blueprints, deployments, executions } = session.manager;
  const { blueprintId: named, skipInstall, skipUninstall, ignoreFailure } = session.flags;
  const id = session.deploymentId(operand);
  const { blueprint_id: own, inputs: storedInputs } = deployments.get(id);
  const stored = blueprints.list().find((blueprint) => blueprint.id === (named ?? own));
  const plan = stored?.plan ?? (await parseBlueprint(named ?? own));
  const inputs = session.inputs(plan, storedInputs);
  // The stored blueprint stays usable whatever has become of its file.
  const edited = named === undefined && (await editedBlueprint(session, id).catch(() => undefined));
  if (edited)
    session.warn(`${edited} has been edited. This update uses the stored copy; -b ${edited} applies the edits.`);

  // Other deployments may share the stored blueprint, and the update may yet be refused.
  const fresh = named === undefined || stored ? undefined : (await blueprints.upload(freshId(id), named)).id;
  const request = { blueprintId: fresh ?? named, inputs, skipInstall, skipUninstall, ignoreFailure };
  // Once there is an execution, the upload stays: a resume needs it.
  const execution = await follow(session, id, (options) => executions.update(id, { ...request, ...options })).catch(
    (error: unknown) => {
      if (fresh) deleteIfUnused(session, fresh);
      throw error;
    },
  );
  if (fresh && execution.problems[0]?.code === "not-confirmed") deleteIfUnused(session, fresh);
  if (fresh && [id, stemOf(id)].includes(own.replace(SUFFIX, ""))) deleteIfUnused(session, own);
  if (succeeded(execution)) await requireHealthyIfIdle(session, execution);
  conclude(session, execution, () => describeOutputs(session, id));
}

/** An update that found nothing to do is good news only of a healthy cluster. */
async function requireHealthyIfIdle(session: Session, { id, deployment_id }: Execution): Promise<void> {
  const { deployments, events } = session.manager;
  const wasIdle = events.list({ executionId: id }).some(({ message }) => message === NOTHING_TO_CHANGE);
  if (wasIdle && deployments.get(deployment_id).installation_status === "active")
    await requireHealthy(session, deployment_id);
}

const SUFFIX = /-[\da-f]{8}$/;
/** Leaves room for the suffix in an id's 128 characters. */
const stemOf = (deploymentId: string): string => deploymentId.slice(0, 119);
const freshId = (deploymentId: string): string => `${stemOf(deploymentId)}-${randomBytes(4).toString("hex")}`;

function deleteIfUnused({ manager: { blueprints, deployments } }: Session, blueprintId: string): void {
  if (!deployments.list().some(({ blueprint_id }) => blueprint_id === blueprintId)) blueprints.delete(blueprintId);
}
