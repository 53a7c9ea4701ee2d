/** Cloudify's built-in workflows, by the name that a blueprint maps them to. */
import type { PlanWorkflow } from "../dsl/plan.js";
import { checkDrift, checkStatus } from "./checks.js";
import { Failure } from "./failure.js";
import { type Visit, walk } from "./graph.js";
import { heal } from "./heal.js";
import { installInstances, isLive, lifecycle, uninstallInstances } from "./lifecycle.js";
import { type Run, selected } from "./run.js";
import { scale } from "./scale.js";
import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";

export type Workflow = (run: Run) => Promise<void>;

async function install(run: Run): Promise<void> {
  await installInstances(run, selected(run));
  if (run.state.instances.every(({ state }) => state === "started")) {
    run.state.revise({ installed: true, pending_scales: [] });
  }
}

async function uninstall(run: Run): Promise<void> {
  const instances = selected(run);
  try {
    await uninstallInstances(run, instances, { ignoreFailure: run.parameters.ignore_failure === true });
  } finally {
    if (!run.state.instances.some(isLive)) run.state.revise({ installed: false, pending_scales: [] });
  }
}

async function reinstall(run: Run): Promise<void> {
  const { store, mode } = run.state;
  if (!store.finishedSteps(run.executionId).has("uninstalled")) await uninstall(run);
  if (mode === "durable") store.finishStep(run.executionId, "uninstalled");
  await install(run);
}

function check(run: Run, visit: Visit): Promise<void> {
  const order = run.parameters.run_by_dependency_order === true ? "targets-first" : "any";
  return walk(run, selected(run).filter(isLive), { order, keepGoing: true }, visit);
}

const WORKFLOWS: Record<string, Workflow> = {
  install,
  uninstall,
  reinstall,
  scale_entity: scale,
  auto_heal_reinstall_node_subgraph: heal,
  start: (run) => executeOperation(run, lifecycle("start"), run.parameters.operation_parms),
  stop: (run) => executeOperation(run, lifecycle("stop"), run.parameters.operation_parms),
  async restart(run) {
    await executeOperation(run, lifecycle("stop"), run.parameters.stop_parms);
    await executeOperation(run, lifecycle("start"), run.parameters.start_parms);
  },
  execute_operation(run) {
    const { operation, operation_kwargs, allow_kwargs_override } = run.parameters;
    return executeOperation(run, String(operation), operation_kwargs, allow_kwargs_override === true);
  },
  check_status: (run) =>
    check(run, async (instance, halt) => {
      const problems = await checkStatus(run, instance, halt);
      if (problems.length > 0) throw new Failure(problems);
    }),
  check_drift: (run) =>
    check(run, async (instance, halt) => {
      const drift = await checkDrift(run, instance, halt);
      for (const change of drift.flatMap(({ changes }) => changes)) run.warn(`Drift: ${change}`, instance);
    }),
};

/** The built-in workflow behind a blueprint's mapping, such as `scale_entity`; undefined if the engine lacks it. */
export function builtinName({ operation }: PlanWorkflow): string | undefined {
  const name = /^cloudify\.plugins\.workflows\.(\w+)$/.exec(operation)?.[1];
  return name !== undefined && Object.hasOwn(WORKFLOWS, name) ? name : undefined;
}

export function builtinWorkflow(definition: PlanWorkflow): Workflow | undefined {
  return WORKFLOWS[builtinName(definition) ?? ""];
}

/** Runs one operation wherever it is implemented. A resumed execution skips the instances where it has finished. */
async function executeOperation(run: Run, operation: string, given: unknown, mayOverride = true): Promise<void> {
  const { topology, store, mode } = run.state;
  const kwargs = (given ?? {}) as Properties;
  const finished = store.finishedSteps(run.executionId);
  const due = selected(run).filter(
    (instance) => topology.implements(instance, operation) && !finished.has(`${instance.id} ${operation}`),
  );
  if (due.length === 0 && finished.size === 0) run.warn(`No chosen instance has the operation ${operation}.`);

  for (const instance of mayOverride ? [] : due) {
    const declared = topology.nodeOf(instance).operations[operation]?.inputs ?? {};
    const clash = Object.keys(kwargs).find((name) => name in declared);
    if (clash === undefined) continue;
    throw new KubewrightError({
      code: "bad-parameters",
      message: `operation_kwargs sets "${clash}", which ${operation} of ${instance.node_id} defines.`,
      advice: "Pass allow_kwargs_override=true to replace it.",
    });
  }

  run.progress.expected += due.length;
  const order = run.parameters.run_by_dependency_order === true ? "targets-first" : "any";
  await walk(run, due, { order }, async (instance, halt) => {
    await run.operation(instance, operation, { kwargs, halt });
    if (mode === "durable") store.finishStep(run.executionId, `${instance.id} ${operation}`);
  });
}
