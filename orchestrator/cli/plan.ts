import { parseBlueprint } from "../dsl/parse.js";
import type { Preview } from "../manager/resources.js";
import { defaultDeploymentId } from "./install.js";
import type { Session } from "./session.js";
import { colors, printable } from "./text.js";

const EXIT_CHANGES = 2;

export async function plan(session: Session, blueprintFile?: string): Promise<void> {
  const { manager } = session;
  const deploymentId =
    blueprintFile === undefined ? session.deploymentId() : defaultDeploymentId(session, blueprintFile);
  const declared =
    blueprintFile === undefined
      ? manager.blueprints.get(manager.deployments.get(deploymentId).blueprint_id).plan
      : await parseBlueprint(blueprintFile);
  const stored = manager.deployments.list().find(({ id }) => id === deploymentId)?.inputs;
  const inputs = session.inputs(declared, stored);
  session.say(`Checking what would change in ${deploymentId}`);
  const preview = await manager.plan({ deploymentId, blueprintFile, inputs });
  if (!session.flags.json) for (const warning of preview.warnings) session.warn(warning);
  session.result(preview, () => describePreview(preview));
  if (preview.changes.length > 0) process.exitCode = EXIT_CHANGES;
}

function describePreview({ kind, changes, losses, changed_inputs }: Preview): string {
  const byPlace = new Map<string, string[]>();
  for (const { machine, node_id, changes: lines } of changes) {
    byPlace.set(machine ?? node_id, [...(byPlace.get(machine ?? node_id) ?? []), ...lines]);
  }
  const command = kind === "install" ? "kubewright install" : "kubewright deployments update";
  return [
    ...(changed_inputs.length > 0 ? [`Changed inputs: ${changed_inputs.join(", ")}`] : []),
    ...[...byPlace].flatMap(([place, lines]) => [
      colors.bold(printable(place)),
      ...lines.map((line) => `  - ${printable(line)}`),
    ]),
    ...(losses.length > 0 ? [colors.red("Lost for good, once you confirm it")] : []),
    ...losses.map((loss) => `  - ${printable(loss)}`),
    changes.length > 0 ? `Nothing was changed. \`${command}\` applies this.` : "No changes.",
  ].join("\n");
}
