import { randomBytes } from "node:crypto";
import { parseBlueprint } from "../dsl/parse.js";
import type { Plan } from "../dsl/plan.js";
import { conclude, describeOutputs, follow } from "./follow.js";
import { addressOf, nameMachines } from "./machines.js";
import type { Session } from "./session.js";

export async function update(session: Session, operand?: string): Promise<void> {
  const { blueprints, deployments, executions } = session.manager;
  const { blueprintId: named, concurrency, skipInstall, skipUninstall, ignoreFailure } = session.flags;
  const id = session.deploymentId(operand);
  const { blueprint_id: own, inputs: storedInputs } = deployments.get(id);
  const stored = blueprints.list().find((blueprint) => blueprint.id === (named ?? own));
  const plan = stored?.plan ?? (await parseBlueprint(named ?? own));
  const inputs = session.inputs(plan, storedInputs);
  if (named !== undefined && !skipUninstall) await confirmRemoval(session, id, plan);

  // Other deployments may share the stored blueprint, and the update may yet be refused.
  const fresh = named === undefined || stored ? undefined : (await blueprints.upload(freshId(id), named)).id;
  const request = { blueprintId: fresh ?? named, inputs, concurrency, skipInstall, skipUninstall, ignoreFailure };
  // Once there is an execution, the upload stays: a resume needs it.
  const execution = await follow(session, () => executions.update(id, request)).catch((error: unknown) => {
    if (fresh) deleteIfUnused(session, fresh);
    throw error;
  });
  if (fresh && [id, stemOf(id)].includes(own.replace(SUFFIX, ""))) deleteIfUnused(session, own);
  conclude(session, execution, () => describeOutputs(session, id));
}

async function confirmRemoval(session: Session, id: string, { nodes }: Plan): Promise<void> {
  const instances = session.manager.deployments.instances(id);
  const hosts = instances.filter((instance) => addressOf(instance) !== undefined);
  const removed = instances.filter(
    ({ node_id, host_id }) => !nodes.some((node) => node.id === node_id) && hosts.some((host) => host.id === host_id),
  );
  if (removed.length === 0) return;
  const names = [...new Set(removed.map(({ node_id }) => node_id))].join(", ");
  const machines = nameMachines(hosts.filter((host) => removed.some(({ host_id }) => host_id === host.id)));
  const loss = "A machine that leaves the cluster is drained and reset, and data on its own disks is lost.";
  await session.confirm(id, `This uninstalls ${names} from ${machines}. ${loss}`);
}

const SUFFIX = /-[\da-f]{8}$/;
/** Leaves room for the suffix in an id's 128 characters. */
const stemOf = (deploymentId: string): string => deploymentId.slice(0, 119);
const freshId = (deploymentId: string): string => `${stemOf(deploymentId)}-${randomBytes(4).toString("hex")}`;

function deleteIfUnused({ manager: { blueprints, deployments } }: Session, blueprintId: string): void {
  if (!deployments.list().some(({ blueprint_id }) => blueprint_id === blueprintId)) blueprints.delete(blueprintId);
}
