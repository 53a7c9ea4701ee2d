import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import type { ExecutionRecord } from "../store/records.js";
import { sealParameters } from "../store/sealing.js";
import type { Store } from "../store/store.js";
import { builtinName, builtinWorkflow, type Workflow } from "../workflows/builtin.js";
import { Consent, type User } from "../workflows/consent.js";
import { planScale } from "../workflows/scale.js";
import { DeploymentState } from "../workflows/state.js";
import { update } from "../workflows/update.js";
import { currentVersion, discardFiles } from "./blueprints.js";
import { Driver } from "./driver.js";
import { lockDeployment, settled } from "./exclusion.js";
import { losses, type Draft } from "./inspection.js";
import { migrateDeployment } from "./migration.js";
import { findWorkflow, resolveParameters } from "./parameters.js";
import { prepareUpdate } from "./preparation.js";
import { hasEnded, type Execution } from "../store/resources.js";

const POLL_MS = 200;

/** Workflows that change nothing, and so do not make an earlier execution out of date. */
const READ_ONLY = ["check_status", "check_drift", "backup", "list_backups", "verify"];

export interface RunOptions {
  /** How many operations run at once. */
  concurrency?: number;
  /** Who is asked before anything is destroyed. Without one, such an execution is refused. */
  user?: User;
}

export interface StartRequest extends RunOptions {
  /** Strings are converted to the declared types. */
  parameters?: Properties;
  allowCustomParameters?: boolean;
  /** Lists the operations as events, and runs none. */
  dryRun?: boolean;
}

export interface UpdateRequest extends RunOptions {
  blueprintId?: string;
  /** Merged over the stored inputs. */
  inputs?: Properties;
  skipInstall?: boolean;
  skipUninstall?: boolean;
  ignoreFailure?: boolean;
  /** Instances that are neither compared nor updated, because they are about to be removed. */
  skipInstances?: string[];
}

/** `start`, `update` and `resume` return once the execution has begun. It goes on in this process. */
export class Executions {
  readonly #running = new Map<string, { driver: Driver; done: Promise<void> }>();

  constructor(private readonly store: Store) {}

  start(deploymentId: string, name: string, request: StartRequest = {}): Promise<Execution> {
    const { parameters: given = {}, allowCustomParameters, dryRun = false } = request;
    if (name === "update") return this.update(deploymentId, request);
    return this.#launch(deploymentId, request, dryRun, (state) => {
      const { plan } = state.deployment;
      const definition = findWorkflow(plan, name, state.instances);
      const parameters = resolveParameters(plan, definition, given, allowCustomParameters);
      if (builtinName(definition) === "scale_entity") planScale(state, parameters);
      return newExecution(state, name, parameters, dryRun);
    });
  }

  /** Its preview is the execution's first stage: if that fails or is not confirmed, the deployment stays as it was. */
  update(deploymentId: string, request: UpdateRequest & Pick<StartRequest, "dryRun"> = {}): Promise<Execution> {
    const { blueprintId, inputs = {}, dryRun = false } = request;
    return this.#launch(deploymentId, request, dryRun, (state) => {
      const blueprint = blueprintId === undefined ? state.deployment.blueprint : this.store.blueprints.get(blueprintId);
      prepareUpdate(this.store, state.deployment, blueprint, inputs);
      const { skipInstall: skip_install, skipUninstall: skip_uninstall, ignoreFailure: ignore_failure } = request;
      const parameters = {
        blueprint_id: blueprintId,
        inputs,
        skip_install,
        skip_uninstall,
        ignore_failure,
        skip_instances: request.skipInstances,
      };
      return newExecution(state, "update", parameters, dryRun);
    });
  }

  /** What `start` would ask the user to agree to. */
  losses(deployment_id: string, workflow_id: string, given: Properties, draft?: Draft): Promise<string[]> {
    const { deployment, instances } = DeploymentState.load(this.store, deployment_id, "scratch");
    const parameters = resolveParameters(deployment.plan, findWorkflow(deployment.plan, workflow_id, instances), given);
    return losses(this.store, { deployment_id, workflow_id, parameters }, draft);
  }

  async resume(id: string, options: RunOptions = {}): Promise<Execution> {
    const { deployment_id, is_dry_run } = this.get(id);
    return this.#launch(deployment_id, options, is_dry_run, () => {
      const execution = this.store.executions.get(id);
      if (execution.status === "terminated") refuse(`Execution ${id} has completed.`, "Start a new one.");
      const all = this.store.executions.of(deployment_id);
      const later = all.slice(all.findIndex((each) => each.id === id) + 1);
      const newer = later.find((each) => each.status === "terminated" && changesThings(each));
      if (newer) refuse(`A later ${newer.workflow_id} has completed since execution ${id}.`, "Start a new execution.");
      return { ...execution, status: "started", error: "", problems: [], ended_at: null };
    });
  }

  /** Reaches other processes too. With `force`, operations that ignore their signal are not waited for. */
  cancel(id: string, { force = false } = {}): Execution {
    this.get(id);
    this.store.db.now(() => {
      const execution = this.store.executions.get(id);
      if (hasEnded(execution)) refuse(`Execution ${id} has ended already.`, "There is nothing to cancel.");
      if (execution.status === "force_cancelling") return;
      this.store.executions.put(id, { ...execution, status: force ? "force_cancelling" : "cancelling" });
    });
    this.#running.get(id)?.driver.cancel(force);
    return this.get(id);
  }

  async wait(id: string): Promise<Execution> {
    await this.#running.get(id)?.done;
    while (!hasEnded(this.get(id))) await sleep(POLL_MS);
    return this.get(id);
  }

  get(id: string): Execution {
    return this.#describe(this.store.executions.get(id));
  }

  list(deploymentId?: string): Execution[] {
    const { executions } = this.store;
    return (deploymentId === undefined ? executions.all() : executions.of(deploymentId)).map((each) =>
      this.#describe(each),
    );
  }

  /** Cancels what runs in this process, and gives operations a moment to stop before it abandons them. */
  async stop(graceMs = 10_000): Promise<void> {
    const running = [...this.#running.values()];
    for (const { driver } of running) driver.cancel(false);
    const timer = setTimeout(() => running.forEach(({ driver }) => driver.cancel(true)), graceMs);
    await Promise.allSettled(running.map(({ done }) => done));
    clearTimeout(timer);
  }

  /** The deployment stays locked while the user is asked, so that what runs is what was agreed to. */
  async #launch(
    id: string,
    options: RunOptions,
    dryRun: boolean,
    admit: (state: DeploymentState) => ExecutionRecord,
  ): Promise<Execution> {
    this.store.deployments.get(id);
    const lock = lockDeployment(this.store, id);
    try {
      migrateDeployment(this.store, id);
      const state = DeploymentState.load(this.store, id, dryRun ? "scratch" : "durable");
      const execution = admit(state);
      const workflow = execution.workflow_id === "update" ? this.#update : workflowOf(state, execution.workflow_id);
      const consent = new Consent(id, options.user);
      if (!dryRun) await consent.obtain(await losses(this.store, execution));
      this.store.executions.put(execution.id, execution);
      const driver = new Driver(state, execution, consent, options.concurrency);
      const done = driver.drive(workflow).finally(() => {
        this.#running.delete(execution.id);
        lock.release();
      });
      // If even the end status cannot be stored, `wait` reports it, and the execution counts as dead.
      done.catch(() => undefined);
      this.#running.set(execution.id, { driver, done });
      return this.#describe(execution);
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  readonly #update: Workflow = async (run) => {
    const { store } = this;
    const { deployment } = run.state;
    const { blueprint_id: id, inputs } = run.parameters as { blueprint_id?: string; inputs: Properties };
    const blueprint = id === undefined ? await currentVersion(store, deployment.blueprint) : store.blueprints.get(id);
    try {
      await update(run, prepareUpdate(store, deployment, blueprint, inputs));
    } finally {
      for (const each of [blueprint, deployment.blueprint]) discardFiles(store, each);
      store.dropUnusedInlineSecrets();
    }
  };

  #describe(stored: ExecutionRecord): Execution {
    const execution = this.#running.has(stored.id) ? stored : settled(this.store, stored);
    const status_display = execution.status === "terminated" ? "completed" : execution.status;
    return { ...execution, status_display, is_system_workflow: false };
  }
}

function workflowOf({ deployment }: DeploymentState, name: string): Workflow {
  const definition = deployment.plan.workflows[name];
  return (
    (definition && builtinWorkflow(definition)) ?? refuse(`The workflow ${name} is gone.`, "Start a new execution.")
  );
}

function changesThings({ workflow_id, is_dry_run, parameters }: ExecutionRecord): boolean {
  const onlyPlans = (parameters.operation_kwargs as Properties | undefined)?.plan === true;
  return !is_dry_run && !onlyPlans && !READ_ONLY.includes(workflow_id);
}

function newExecution(
  state: DeploymentState,
  workflow_id: string,
  parameters: Properties,
  dry: boolean,
): ExecutionRecord {
  const now = new Date().toISOString();
  return {
    id: randomUUID(),
    deployment_id: state.deployment.id,
    blueprint_id: state.deployment.blueprint.id,
    workflow_id,
    status: "started",
    error: "",
    problems: [],
    parameters: sealParameters(parameters, (value) => state.store.secrets.sealInline(value)),
    is_dry_run: dry,
    finished_operations: 0,
    total_operations: 0,
    created_at: now,
    started_at: now,
    ended_at: null,
  };
}

function refuse(message: string, advice: string): never {
  throw new KubewrightError({ code: "illegal-action", message, advice });
}
