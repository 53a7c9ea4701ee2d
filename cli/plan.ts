import { existsSync } from "node:fs";
import { parseBlueprint } from "../orchestrator/dsl/parse.js";
import type { Preview } from "../orchestrator/store/resources.js";
import { canApply, isPartialFile } from "./apply-goal.js";
import { planApply } from "./apply.js";
import { defaultDeploymentId } from "./install.js";
import { describeChanges, describeLosses, EXIT_CHANGES } from "./preview.js";
import type { Session } from "./session.js";
import { requireHealthy } from "./status.js";

export async function plan(session: Session, operand?: string): Promise<void> {
  if (operand === undefined && session.flags.inputs && canApply(session)) {
    if (!isPartialFile(session)) return planApply(session);
    session.warn("The file has no master_hosts, so this previews `deployments update`, which keeps all other inputs.");
  }
  const { manager } = session;
  const deploymentId = operand === undefined ? session.deploymentId() : defaultDeploymentId(session, operand);
  const blueprintFile = operand ?? (await editedBlueprint(session, deploymentId));
  const declared =
    blueprintFile === undefined
      ? manager.blueprints.get(manager.deployments.get(deploymentId).blueprint_id).plan
      : await parseBlueprint(blueprintFile);
  const stored = manager.deployments.list().find(({ id }) => id === deploymentId)?.inputs;
  const inputs = session.inputs(declared, stored);
  session.say(`Checking what would change in ${deploymentId}`);
  const preview = await manager.plan({ deploymentId, blueprintFile, inputs });
  if (!session.flags.json) for (const warning of [...preview.warnings, ...preview.unchecked]) session.warn(warning);
  if (preview.changes.length === 0) await requireHealthy(session, deploymentId);
  session.result(preview, () => describePreview(preview, blueprintFile));
  if (hasChanges(preview)) process.exitCode = EXIT_CHANGES;
}

/** The file that a deployment's blueprint was read from, if that is still there and has been edited since. */
export async function editedBlueprint({ manager }: Session, id: string): Promise<string | undefined> {
  const file = manager.deployments.get(id).blueprint_file;
  if (file === null || !existsSync(file)) return undefined;
  return (await manager.blueprintEdits(id, file)).length > 0 ? file : undefined;
}

function hasChanges({ changes, changed_inputs, blueprint_edits }: Preview): boolean {
  return changes.length + changed_inputs.length + blueprint_edits.length > 0;
}

function describePreview(preview: Preview, file: string | undefined): string {
  const { kind, changed_inputs, blueprint_edits: edits } = preview;
  const update = `kubewright deployments update${file && edits.length > 0 ? ` -b ${file}` : ""}`;
  const command = kind === "install" ? "kubewright install" : update;
  return [
    ...(changed_inputs.length > 0 ? [`Changed inputs: ${changed_inputs.join(", ")}`] : []),
    ...(edits.length > 0 ? [`Changed in the blueprint: ${edits.join(", ")}`] : []),
    ...describeChanges(preview),
    ...describeLosses(preview),
    hasChanges(preview) ? `Nothing was changed. \`${command}\` applies this.` : "No changes.",
  ].join("\n");
}
