/** Operations that run outside any execution: without the lock, on a scratch copy of the deployment. */
import { randomUUID } from "node:crypto";
import type { Properties } from "../../plugin/context.js";
import { describeProblem, KubewrightError } from "../../plugin/errors.js";
import { PLUGIN } from "../dsl/plugin.js";
import type { BlueprintRecord, DeploymentRecord, ExecutionRecord } from "../store/records.js";
import type { Store } from "../store/store.js";
import { builtinName } from "../workflows/builtin.js";
import { asDrift } from "../workflows/checks.js";
import { Failure } from "../workflows/failure.js";
import { Layout } from "../workflows/layout.js";
import { isLive } from "../workflows/lifecycle.js";
import { lossesOf } from "../workflows/losses.js";
import { blueprintEdits, changedInputs, compare, type Revision } from "../workflows/revision.js";
import { Run } from "../workflows/run.js";
import { DeploymentState } from "../workflows/state.js";
import { describeChanges, findChanges, notCompared } from "../workflows/update.js";
import { currentVersion, discardFiles, readBlueprint } from "./blueprints.js";
import { migrateDeployment } from "./migration.js";
import { newDeployment, prepare, prepareUpdate } from "./preparation.js";
import type { Differences, LogLevel, Preview } from "../store/resources.js";

const IDENTIFIERS = /^(?:address|name|role|pool|state|result|version|endpoint|file|\w*[iI]nstance)$/;
const PLAN = "kubewright.workflow.plan";

/** A shipped blueprint and all its inputs, to use in place of the stored ones. The deployment need not exist. */
export interface Draft {
  blueprintFile: string;
  inputs: Properties;
}

export interface InspectOptions {
  signal?: AbortSignal;
  onLog?: (level: LogLevel, message: string) => void;
  draft?: Draft;
}

export interface PlanRequest extends Omit<InspectOptions, "draft"> {
  /** If it is missing or has not been installed, the plan is that of a first install. */
  deploymentId?: string;
  blueprintId?: string;
  /** A blueprint that is not stored. */
  blueprintFile?: string;
  inputs?: Properties;
  /** Instances that are not compared. */
  skipInstances?: string[];
  /** By scaling group, how many a later scale will add. Their machines are checked too. */
  scaleOut?: Record<string, number>;
}

export async function inspect(
  store: Store,
  id: string,
  operation: string,
  kwargs: Properties,
  options: InspectOptions = {},
): Promise<unknown> {
  const state = await scratchState(store, id, options.draft);
  const instance = state.instances.find((each) => state.topology.implements(each, operation));
  if (!instance) {
    const message = `No node of the deployment "${id}" has the operation ${operation}.`;
    throw new KubewrightError({
      code: "not-found",
      message,
      advice: "This needs a blueprint with the plugin's node types.",
    });
  }
  const run = scratchRun(state, "inspect", options);
  const result = await run.operation(instance, operation, { kwargs, failFast: true }).catch(asOneError);
  return maskReport(state, operation, result);
}

async function scratchState(store: Store, id: string, draft?: Draft): Promise<DeploymentState> {
  const isStored = !draft || store.deployments.find(id) !== undefined;
  if (isStored) migrateDeployment(store, id);
  const state = isStored ? DeploymentState.load(store, id, "scratch") : undefined;
  if (!draft) return state!;
  const blueprint = await readBlueprint(store, "draft", draft.blueprintFile);
  discardFiles(store, blueprint);
  const next = prepare(store, blueprint, draft.inputs);
  if (!state) return new DeploymentState(store, newDeployment(id, next), new Layout(next.plan).create(id), "scratch");
  state.revise(next, compare(state.deployment, state.instances, next).kept);
  return state;
}

export async function plan(store: Store, request: PlanRequest): Promise<Preview> {
  const { deploymentId = "plan", inputs = {} } = request;
  const old = request.deploymentId === undefined ? undefined : store.deployments.find(deploymentId);
  const blueprint = await blueprintFor(store, request, old);
  const warnings: string[] = [];
  const options: InspectOptions = {
    signal: request.signal,
    onLog: (level, message) => (level === "warning" ? warnings.push(message) : request.onLog?.(level, message)),
  };
  try {
    const next = old ? prepareUpdate(store, old, blueprint, inputs) : prepare(store, blueprint, inputs);
    const state = old && DeploymentState.load(store, deploymentId, "scratch");
    if (!state?.instances.some(isLive)) {
      const changes = await planInstall(store, deploymentId, next, options);
      return { kind: "install", changes, losses: [], unchecked: [], changed_inputs: [], blueprint_edits: [], warnings };
    }
    const layout = new Layout(state.deployment.plan);
    const coming = Object.entries(request.scaleOut ?? {}).flatMap(([group, count]) =>
      layout.grow(deploymentId, state.instances, group, count),
    );
    state.revise({}, [...state.instances, ...coming]);
    const parameters = { skip_instances: [...(request.skipInstances ?? []), ...coming.map(({ id }) => id)] };
    const findings = await findChanges(scratchRun(state, "check_drift", options).with({ parameters }), next);
    const changes = describeChanges(state.topology, findings);
    if (changes.length === 0 && findings.unchecked.length > 0) {
      throw notCompared(`${deploymentId} could not be compared with the inputs.`, findings.unchecked);
    }
    return {
      kind: "update",
      changes,
      unchecked: findings.unchecked,
      blueprint_edits: blueprintEdits(state.deployment.blueprint.plan, next.blueprint.plan),
      losses: findings.losses,
      changed_inputs: findings.changedInputs,
      warnings: [...new Set([...findings.warnings, ...warnings])],
    };
  } catch (error) {
    return asOneError(error);
  } finally {
    discardFiles(store, blueprint);
  }
}

export async function differences(store: Store, id: string, file: string, inputs: Properties): Promise<Differences> {
  const old = store.deployments.get(id);
  const blueprint = await readBlueprint(store, id, file);
  try {
    const next = prepare(store, blueprint, inputs);
    return {
      changed_inputs: changedInputs(old, next),
      blueprint_edits: blueprintEdits(old.blueprint.plan, next.blueprint.plan),
    };
  } finally {
    discardFiles(store, blueprint);
  }
}

/** What a workflow would destroy, or take out of service, if it began now. */
export async function losses(
  store: Store,
  { deployment_id, workflow_id, parameters }: Pick<ExecutionRecord, "deployment_id" | "workflow_id" | "parameters">,
  draft?: Draft,
): Promise<string[]> {
  const state = await scratchState(store, deployment_id, draft);
  const definition = state.deployment.plan.workflows[workflow_id];
  const run = scratchRun(state, "inspect", {}).with({ parameters });
  return lossesOf(run, (definition && builtinName(definition)) ?? "").catch(asOneError);
}

async function blueprintFor(store: Store, request: PlanRequest, old?: DeploymentRecord): Promise<BlueprintRecord> {
  if (request.blueprintFile !== undefined) return readBlueprint(store, "plan", request.blueprintFile);
  if (request.blueprintId !== undefined) return store.blueprints.get(request.blueprintId);
  return currentVersion(store, (old ?? store.deployments.get(request.deploymentId ?? "")).blueprint);
}

/** The plugin says what it would do, if it can. Otherwise the plan is the list of instances. */
async function planInstall(
  store: Store,
  id: string,
  next: Revision,
  options: InspectOptions,
): Promise<Preview["changes"]> {
  const state = new DeploymentState(store, newDeployment(id, next), new Layout(next.plan).create(id), "scratch");
  const run = scratchRun(state, "plan", options);
  const changes: Preview["changes"] = [];
  for (const instance of state.instances) {
    const drift = state.masker.json(asDrift(await run.operation(instance, PLAN, { failFast: true })));
    changes.push(...drift.map((each) => ({ node_id: instance.node_id, ...each })));
  }
  if (changes.length > 0) return changes;
  return state.instances.map(({ node_id }) => ({ node_id, changes: [`install ${node_id}`] }));
}

function scratchRun(state: DeploymentState, workflow: string, { signal, onLog }: InspectOptions): Run {
  return new Run({
    state,
    executionId: randomUUID(),
    workflow,
    parameters: {},
    signal: signal ?? new AbortController().signal,
    record: ({ level, message }) => level && onLog?.(level, message),
  });
}

/** Reports quote what machines say. Names and states are left alone, since programs act on them. */
function maskReport({ store, masker }: DeploymentState, operation: string, report: unknown): unknown {
  if (PLUGIN.unmasked_operations.includes(operation) || report === undefined) return report;
  // A machine may repeat a secret that this operation never read.
  for (const [name, value] of store.secrets.readable()) masker.learn(name, value);
  return JSON.parse(JSON.stringify(report), (key, value: unknown) =>
    typeof value === "string" && !IDENTIFIERS.test(key) ? masker.text(value) : value,
  );
}

/** Callers outside the engine know only KubewrightError. */
function asOneError(error: unknown): never {
  const [first, ...others] = error instanceof Failure ? error.problems : [];
  if (!first) throw error;
  const lines = new Set([first, ...others].map(describeProblem));
  if (lines.size === 1) throw new KubewrightError(first);
  const faults = [first, ...others].flatMap(
    ({ faults, input, message }) => faults ?? (input ? { input, message } : []),
  );
  throw new KubewrightError({ code: first.code, message: [...lines].join("\n"), faults });
}
