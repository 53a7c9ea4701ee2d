/** The short forms of workflows. */
import type { Properties } from "../plugin/context.js";
import { isKubewrightError } from "../plugin/errors.js";
import { storeInputs } from "../server/routes/stored-version.js";
import { conclude, drainFlags, parametersFor, runWorkflow, succeeded } from "./follow.js";
import { workflowFlags } from "./install.js";
import { findMachine } from "./machines.js";
import type { Action } from "./options.js";
import { misuse, type Session } from "./session.js";

export async function scale(session: Session, group: string, count: string): Promise<void> {
  const { flags, manager } = session;
  if (group.startsWith("-") || !/^[+-]?\d+$/.test(count)) {
    misuse(`"${group} ${count}" is not a group and a count.`, "Write it as `scale workers +2`, `-1` or `5`.");
  }
  const id = session.deploymentId();
  const instances = manager.deployments.instances(id);
  const parameters: Properties = {
    ...parametersFor(session, id, "scale"),
    scalable_entity_name: group,
    [/^[+-]/.test(count) ? "delta" : "count"]: Number(count),
    ...(flags.machine && { include_instances: flags.machine.map((name) => findMachine(instances, name).id) }),
    ...drainFlags(session),
  };
  conclude(session, await runWorkflow(session, id, "scale", parameters));
}

export async function heal(session: Session, machine?: string): Promise<void> {
  const id = session.deploymentId();
  const scope = machine && { node_instance_id: findMachine(session.manager.deployments.instances(id), machine).id };
  const parameters = {
    allow_reinstall: false,
    ...parametersFor(session, id, "heal"),
    ...drainFlags(session),
    ...scope,
  };
  conclude(session, await runWorkflow(session, id, "heal", parameters));
}

/** The version becomes the deployment's input only once a run that changes nothing has accepted it. */
export async function upgrade(session: Session): Promise<void> {
  const { flags, manager } = session;
  const id = session.deploymentId();
  const { inputs, blueprint_id } = manager.deployments.get(id);
  const given = { ...parametersFor(session, id, "upgrade"), ...drainFlags(session) };
  const { kubernetes_version: fromInputs, bundle_file } = session.inputs(manager.blueprints.get(blueprint_id).plan);
  const version = flags.to?.replace(/^v/, "") ?? given.version ?? fromInputs ?? inputs.kubernetes_version;
  const parameters = { ...given, version };
  const onlyPlan = Boolean(flags.plan) || given.plan === true;
  const newBundle = bundle_file !== undefined && bundle_file !== inputs.bundle_file;
  const store = (changes: Properties): void => storeInputs(manager.deployments, id, { ...inputs, ...changes });

  if (onlyPlan || newBundle || version !== inputs.kubernetes_version) {
    const source = newBundle ? { bundle_file } : {};
    // The check must see the new version's bundle.
    if (newBundle) store(source);
    const check = await runWorkflow(session, id, "upgrade", { ...parameters, plan: true }).finally(
      () => newBundle && store({}),
    );
    if (onlyPlan || !succeeded(check)) return conclude(session, check);
    store({ ...source, kubernetes_version: version });
  }
  const execution = await runWorkflow(session, id, "upgrade", parameters).catch((error: unknown) => {
    // It never began, so the inputs stay as they were.
    if (!isKubewrightError(error, "execution-running")) store({});
    throw error;
  });
  conclude(session, execution);
}

/** With --json, `file` names the archive. */
export async function backup(session: Session): Promise<void> {
  const id = session.deploymentId();
  const execution = await runWorkflow(session, id, "backup", {
    ...parametersFor(session, id, "backup"),
    ...workflowFlags(session),
  });
  const written = session.manager.deployments
    .instances(id)
    .map(({ runtime_properties }) => runtime_properties.last_backup as { execution: string; file: string } | undefined)
    .find((each) => each?.execution === execution.id);
  conclude(session, Object.assign(execution, { file: written?.file }));
}

export function shortForm(workflow: string): Action {
  return async (session) => {
    const id = session.deploymentId();
    const parameters = { ...parametersFor(session, id, workflow), ...workflowFlags(session), ...drainFlags(session) };
    conclude(session, await runWorkflow(session, id, workflow, parameters));
  };
}
