/** The commands that bring a deployment into being or end it. */
import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import type { Properties } from "../plugin/context.js";
import { KubewrightError } from "../plugin/errors.js";
import { expandHome } from "../plugin/home.js";
import { parseBlueprint } from "../orchestrator/dsl/parse.js";
import { findBlueprint } from "../orchestrator/dsl/sources.js";
import { preparePlan } from "../orchestrator/dsl/prepare.js";
import type { Deployment, Execution } from "../orchestrator/store/resources.js";
import { renderedPlan } from "../orchestrator/manager/blueprints.js";
import type { ReviseRequest } from "../orchestrator/manager/reinstatement.js";
import { canApply, readGoal } from "./apply-goal.js";
import { chosenBackup } from "./backups.js";
import { conclude, describeOutputs, drainFlags, parametersFor, runWorkflow, succeeded } from "./follow.js";
import { misuse, type Session } from "./session.js";
import { printable } from "./text.js";
import { requireWorking } from "./verify.js";
import type { RestorePlan } from "../plugin/cluster/record.js";

interface Target {
  id: string;
  file: string;
  existing: Deployment | undefined;
  inputs: Properties;
  isSameBlueprint: boolean;
  /** No warning of counts that differ, because a scale follows. */
  isQuiet?: boolean;
}

export async function install(session: Session, file: string): Promise<void> {
  const target = await readTarget(session, file);
  const { id, existing } = target;
  if (!existing?.was_installed) await storeDeployment(session, target, "redo-changed");
  else {
    await refuseOtherDefinition(session, target);
    if (existing.installation_status === "active") {
      await requireWorking(session, id);
      await refuseDrift(session, target);
      session.say(`${id} is installed already: nothing to do.`);
    }
  }
  await finishInstall(session, id);
}

async function refuseOtherDefinition(session: Session, target: Target): Promise<void> {
  const { id, file, inputs } = target;
  if (!target.isSameBlueprint) {
    const advice = `Choose another name with -d. To change ${id} itself, first see what \`kubewright plan ${file} -d ${id}${inputFlags(session)}\` would remove.`;
    const message = `${id} is installed, with another blueprint. Nothing was changed.`;
    throw new KubewrightError({ code: "already-installed", message, advice });
  }
  const { changed_inputs, blueprint_edits } = await session.manager.differences(id, file, inputs);
  const others = [
    ...(changed_inputs.length > 0 ? [`other inputs (${changed_inputs.join(", ")})`] : []),
    ...(blueprint_edits.length > 0 ? [`another version of the blueprint (${blueprint_edits.join(", ")})`] : []),
  ];
  if (others.length > 0) throw needsUpdate(session, target, `with ${others.join(" and ")}`);
}

/** The files that the inputs name may have been edited, and so may the machines. */
async function refuseDrift(session: Session, target: Target): Promise<void> {
  const { id, file, inputs } = target;
  const { changes } = await session.manager.plan({ deploymentId: id, blueprintFile: file, inputs });
  const lines = new Set(
    changes.flatMap((each) => each.changes.map((line) => `${each.machine ?? each.node_id}: ${line}`)),
  );
  if (lines.size > 0) throw needsUpdate(session, target, "but is not as the inputs say", [...lines]);
}

function needsUpdate(session: Session, { id, file }: Target, how: string, changes: string[] = []): KubewrightError {
  return new KubewrightError({
    code: "already-installed",
    message: printable([`${id} is installed, ${how}. Nothing was changed.`, ...changes].join("\n  ")),
    advice: `Apply the change with \`kubewright deployments update ${id} -b ${file}${inputFlags(session)}\`, or choose another name with -d.`,
  });
}

/** A pair may hold a credential, so only files are repeated. */
export function inputFlags({ flags }: Session): string {
  return (flags.inputs ?? [])
    .map((source) => ` -i ${source === "-" || existsSync(expandHome(source)) ? source : "..."}`)
    .join("");
}

export async function uninstall(session: Session, operand?: string): Promise<void> {
  const { deployments, blueprints } = session.manager;
  const id = session.deploymentId(operand);
  const parameters = {
    ...parametersFor(session, id, "uninstall"),
    ...(session.flags.ignoreFailure && { ignore_failure: true }),
    ...drainFlags(session),
  };
  const execution = await runWorkflow(session, id, "uninstall", parameters);
  if (succeeded(execution) && deployments.instances(id).every(({ state }) => state === "deleted")) {
    const { blueprint_id } = deployments.get(id);
    deployments.delete(id);
    if (!deployments.list().some((other) => other.blueprint_id === blueprint_id)) blueprints.delete(blueprint_id);
  }
  conclude(session, execution);
  if (execution.status === "failed" && !parameters.ignore_failure) {
    process.stderr.write("To leave machines that cannot be reached behind, add --ignore-failure.\n");
  }
}

export async function adopt(session: Session, file: string): Promise<void> {
  const target = await readTarget(session, file);
  const undo = await storeDeployment(session, target, "recount");
  const execution = await undoneOnFailure(undo, async () => {
    const { manager } = session;
    // The counts in the inputs apply only at install: the cluster may have been scaled since.
    manager.deployments.revise(target.id, { instances: "recount", counts: await countMembers(session, target.id) });
    return runWorkflow(session, target.id, "adopt", parametersFor(session, target.id, "adopt"));
  });
  await (succeeded(execution) ? finishInstall(session, target.id) : conclude(session, execution));
}

/** Ctrl-C must end this with an error, so that the stored state is put back. */
async function countMembers(session: Session, id: string): Promise<Record<string, number>> {
  const stop = new AbortController();
  const interrupt = (): void => stop.abort();
  process.once("SIGINT", interrupt);
  session.say("Looking for the cluster on the listed machines.");
  try {
    const counts = await session.manager.inspect(id, "kubeadm.count_members", {}, { signal: stop.signal });
    return counts as Record<string, number>;
  } catch (error) {
    if (!stop.signal.aborted) throw error;
    throw new KubewrightError({ code: "cannot-adopt", message: "Interrupted. Nothing was changed." });
  } finally {
    process.off("SIGINT", interrupt);
  }
}

export async function restore(session: Session, file?: string): Promise<void> {
  const { flags, manager } = session;
  const { file: archive, fromS3, fromSnapshot, fromSurvivor } = flags;
  const sources = Object.entries({
    "--file": archive,
    "--from-s3": fromS3,
    "--from-snapshot": fromSnapshot,
    "--from-survivor": fromSurvivor,
  }).flatMap(([flag, value]) => (value === undefined ? [] : flag));
  if (sources.length > 1) misuse(`${sources.join(" and ")} exclude each other.`, "Give one.");
  if (sources.length === 0 && !flags.parameters) {
    const advice = "Give --from-s3, --file and --passphrase-file, --from-snapshot, or --from-survivor.";
    misuse("There is nothing to restore from.", advice);
  }
  const goal = file === undefined && flags.inputs && canApply(session) ? readGoal(session) : undefined;
  if (file === undefined && flags.inputs && !(goal && session.hasInputsFile))
    misuse("-i needs a blueprint.", "Run `kubewright restore BLUEPRINT -i FILE ...`.");
  const target = file === undefined ? goal : await readTarget(session, file);
  const id = target?.id ?? session.deploymentId();

  const undo = target ? await storeDeployment(session, target, "keep") : () => undefined;
  const run = async (): Promise<Execution> =>
    runWorkflow(session, id, "restore", {
      ...parametersFor(session, id, "restore"),
      ...workflowFlags(session),
      ...(await chosenBackup(session, id)),
    });
  if (flags.plan) return conclude(session, await run().finally(undo));
  const execution = await run().catch((error: unknown) => {
    undo();
    throw error;
  });
  const plan = manager.deployments
    .instances(id)
    .map(({ runtime_properties: { record } }) => (record as { restore?: RestorePlan } | undefined)?.restore)
    .find((found) => found?.execution === execution.id);
  // Only a restore that got past its checks has changed machines, and then its deployment stays.
  if (!succeeded(execution) && !plan) undo();
  // An install would stop at a machine that is gone and has no successor.
  if (!succeeded(execution) || plan?.vacant.length) return conclude(session, execution);
  manager.deployments.revise(id, { instances: "redo-all" });
  await finishInstall(session, id);
}

/** The flags that stand for inputs of a workflow's operation. */
export function workflowFlags({ flags }: Session): Properties {
  const path = (file?: string): string | undefined => file && resolve(expandHome(file));
  const values = {
    file: path(flags.file),
    passphrase_file: path(flags.passphraseFile),
    passphrase_secret: flags.passphraseSecret,
    from_survivor: flags.fromSurvivor,
    plan: flags.plan,
  };
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined));
}

/** Without -d, the only deployment if it is of this blueprint, or else one named after the blueprint. */
export function defaultDeploymentId({ manager, flags }: Session, file: string): string {
  const name = basename(file).replace(/\.ya?ml$/, "");
  const all = manager.deployments.list();
  const [only] = all.length === 1 ? all : [];
  const isOfFile = only && manager.blueprints.get(only.blueprint_id).main_file_name.replace(/\.ya?ml$/, "") === name;
  return flags.deploymentId ?? flags.blueprintId ?? (isOfFile ? only.id : name);
}

/** Reads and checks the blueprint and the inputs. Nothing is stored yet. */
async function readTarget(session: Session, file: string): Promise<Target> {
  const { deployments } = session.manager;
  const plan = await parseBlueprint(file);
  for (const warning of plan.warnings) session.warn(warning);
  const id = defaultDeploymentId(session, file);
  const existing = deployments.list().find((deployment) => deployment.id === id);
  const given = existing && !session.flags.inputs ? existing.inputs : session.inputs(plan);
  const rendered = renderedPlan(findBlueprint(file), given);
  const { inputs } = preparePlan(rendered ?? plan, given, session.locations);
  const shape = (nodes: { id: string; type: string }[]): string =>
    nodes
      .map((node) => `${node.id} ${node.type}`)
      .sort()
      .join();
  return {
    id,
    file,
    existing,
    inputs,
    isSameBlueprint:
      !existing ||
      (rendered && existing.shipped_blueprint === basename(findBlueprint(file))) ||
      shape(deployments.nodes(id)) === shape(plan.nodes),
  };
}

/** Creates or revises the deployment, and returns the way back. */
export async function storeDeployment(
  session: Session,
  target: Omit<Target, "isSameBlueprint">,
  instances: ReviseRequest["instances"],
): Promise<() => void> {
  const { blueprints, deployments } = session.manager;
  const { id, file, existing, inputs } = target;
  const blueprintId = session.flags.blueprintId ?? existing?.blueprint_id ?? id;
  const isNew = !blueprints.list().some((blueprint) => blueprint.id === blueprintId);
  const forgetBlueprint = (): void => (isNew ? blueprints.delete(blueprintId) : undefined);
  await blueprints.upload(blueprintId, file, { replace: true });
  if (existing) {
    const revision = deployments.revise(id, { blueprintId, inputs, instances });
    if (!target.isQuiet) for (const warning of revision.warnings) session.warn(warning);
    return () => revision.undo();
  }
  try {
    deployments.create(id, { blueprintId, inputs });
  } catch (error) {
    if (!deployments.list().some((other) => other.blueprint_id === blueprintId)) forgetBlueprint();
    throw error;
  }
  return () => {
    deployments.delete(id, { force: true });
    forgetBlueprint();
  };
}

async function undoneOnFailure(undo: () => void, run: () => Promise<Execution>): Promise<Execution> {
  let execution: Execution | undefined;
  try {
    return (execution = await run());
  } finally {
    if (!execution || !succeeded(execution)) undo();
  }
}

async function finishInstall(session: Session, id: string): Promise<void> {
  conclude(session, await runWorkflow(session, id, "install"), () => describeOutputs(session, id));
}
