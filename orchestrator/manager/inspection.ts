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
import { blueprintEdits, changedInputs, type Revision } from "../workflows/revision.js";
import { Run } from "../workflows/run.js";
import { DeploymentState } from "../workflows/state.js";
import { describeChanges, findChanges, notCompared } from "../workflows/update.js";
import { currentVersion, discardFiles, readBlueprint } from "./blueprints.js";
import { migrateDeployment } from "./migration.js";
import { newDeployment, prepare, prepareUpdate } from "./preparation.js";
import type { Differences, LogLevel, Preview } from "../store/resources.js";

const IDENTIFIERS = /^(?:address|name|role|pool|state|result|version|endpoint|file|\w*[iI]nstance)$/;
const PLAN = "kubewright.workflow.plan";

export interface InspectOptions {
  signal?: AbortSignal;
  onLog?: (level: LogLevel, message: string) => void;
}

export interface PlanRequest extends InspectOptions {
  /** If it is missing or has not been installed, the plan is that of a first install. */
  deploymentId?: string;
  blueprintId?: string;
  /** A blueprint that is not stored. */
  blueprintFile?: string;
  inputs?: Properties;
}

export async function inspect(
  store: Store,
  id: string,
  operation: string,
  kwargs: Properties,
  options: InspectOptions = {},
): Promise<unknown> {
  migrateDeployment(store, id);
  const state = DeploymentState.load(store, id, "scratch");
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
    const findings = await findChanges(scratchRun(state, "check_drift", options), next);
    const changes = describeChanges(state.topology, findings);
    if (changes.length === 0 && findings.unchecked.length > 0) {
      throw notCompared(`${deploymentId} could not be compared with the inputs.`, findings.unchecked);
    }
    return {
      kind: "update",
      changes,
      unchecked: findings.unchecked,
      blueprint_edits: blueprintEdits(state.deployment.blueprint.plan, blueprint.plan),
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
    return {
      changed_inputs: changedInputs(old, prepare(store, blueprint, inputs)),
      blueprint_edits: blueprintEdits(old.blueprint.plan, blueprint.plan),
    };
  } finally {
    discardFiles(store, blueprint);
  }
}

/** What the execution would destroy, or take out of service, if it began now. */
export function losses(store: Store, execution: ExecutionRecord): Promise<string[]> {
  const state = DeploymentState.load(store, execution.deployment_id, "scratch");
  const definition = state.deployment.plan.workflows[execution.workflow_id];
  const run = scratchRun(state, "inspect", {}).with({ parameters: execution.parameters });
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
