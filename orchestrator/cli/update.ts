import { randomBytes } from "node:crypto";
import { parseBlueprint } from "../dsl/parse.js";
import { conclude, describeOutputs, follow } from "./follow.js";
import type { Session } from "./session.js";

export async function update(session: Session, operand?: string): Promise<void> {
  const { blueprints, deployments, executions } = session.manager;
  const { blueprintId: named, skipInstall, skipUninstall, ignoreFailure } = session.flags;
  const id = session.deploymentId(operand);
  const { blueprint_id: own, inputs: storedInputs } = deployments.get(id);
  const stored = blueprints.list().find((blueprint) => blueprint.id === (named ?? own));
  const plan = stored?.plan ?? (await parseBlueprint(named ?? own));
  const inputs = session.inputs(plan, storedInputs);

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
  conclude(session, execution, () => describeOutputs(session, id));
}

const SUFFIX = /-[\da-f]{8}$/;
/** Leaves room for the suffix in an id's 128 characters. */
const stemOf = (deploymentId: string): string => deploymentId.slice(0, 119);
const freshId = (deploymentId: string): string => `${stemOf(deploymentId)}-${randomBytes(4).toString("hex")}`;

function deleteIfUnused({ manager: { blueprints, deployments } }: Session, blueprintId: string): void {
  if (!deployments.list().some(({ blueprint_id }) => blueprint_id === blueprintId)) blueprints.delete(blueprintId);
}
