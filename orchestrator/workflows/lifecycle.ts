/** Install and uninstall of instances, in Cloudify's order. An instance's state says which phases remain. */
import type { InstanceState } from "../store/resources.js";
import type { InstanceRecord } from "../store/records.js";
import { mayBeIgnored } from "./failure.js";
import { walk } from "./graph.js";
import type { OperationOptions, Run } from "./run.js";
import type { Instances } from "./topology.js";

type Step = { operation: string } | { relationship: string } | { state: InstanceState };

export const lifecycle = (name: string): string => `cloudify.interfaces.lifecycle.${name}`;
const op = (name: string): Step => ({
  operation: name.includes(".") ? `cloudify.interfaces.${name}` : lifecycle(name),
});

const CREATE: Step[] = [{ state: "creating" }, op("create"), { state: "created" }];
const CONFIGURE: Step[] = [
  { relationship: "preconfigure" },
  { state: "configuring" },
  op("configure"),
  { state: "configured" },
];
const START: Step[] = [
  { relationship: "postconfigure" },
  { state: "starting" },
  op("start"),
  op("poststart"),
  op("monitoring.start"),
  { relationship: "establish" },
  { state: "started" },
];
const INSTALL: Step[] = [{ state: "initializing" }, op("validation.create"), op("precreate"), ...CREATE];
const STOP: Step[] = [{ state: "stopping" }, op("monitoring.stop"), op("prestop"), op("stop"), { state: "stopped" }];
const DELETE: Step[] = [{ relationship: "unlink" }, { state: "deleting" }, op("delete"), op("postdelete")];

function installSteps({ state }: InstanceRecord): Step[] {
  if (state === "started") return [];
  if (["configured", "starting", "stopping", "stopped"].includes(state)) return START;
  if (state === "created" || state === "configuring") return [...CONFIGURE, ...START];
  return [...(state === "creating" ? CREATE : INSTALL), ...CONFIGURE, ...START];
}

/** The guard comes before any change of state, so that a refusal leaves the instance as it was. */
function uninstallSteps(instance: InstanceRecord): Step[] {
  if (!isLive(instance)) return [{ state: "deleted" }];
  const hasRun = ["starting", "started", "stopping"].includes(instance.state);
  return [op("validation.delete"), ...(hasRun ? STOP : []), ...DELETE, { state: "deleted" }];
}

/** Whether something of the instance may exist outside the store. */
export function isLive({ state }: Pick<InstanceRecord, "state">): boolean {
  return state !== "uninitialized" && state !== "deleted";
}

export interface LifecycleOptions {
  ignoreFailure?: boolean;
  keepGoing?: boolean;
  workflow?: string;
}

/** Installs instances, then establishes the relationships that started instances have to them. */
export async function installInstances(run: Run, instances: Instances, options: LifecycleOptions = {}): Promise<void> {
  const due = instances.filter(({ state }) => state !== "started");
  const dependents = startedOutside(run, due);
  expect(run, due, installSteps);
  await walk(run, due, { order: "targets-first" }, (instance, halt) =>
    perform(run, instance, installSteps(instance), { halt, workflow: options.workflow }),
  );
  await relateTo(run, dependents, due, "establish", options);
}

export async function uninstallInstances(run: Run, instances: Instances, options: LifecycleOptions): Promise<void> {
  const { ignoreFailure, keepGoing, workflow } = options;
  expect(run, instances, uninstallSteps);
  await relateTo(run, startedOutside(run, instances), instances.filter(isLive), "unlink", options);
  await walk(run, instances, { order: "dependents-first", keepGoing }, (instance, halt) =>
    perform(run, instance, uninstallSteps(instance), { halt, workflow, failFast: ignoreFailure }),
  );
}

/** Runs one operation of an instance's relationships, on both ends of each, for the targets that `accept` admits. */
export async function relate(
  run: Run,
  source: InstanceRecord,
  name: string,
  options: OperationOptions,
  accept: (target: InstanceRecord) => boolean = () => true,
): Promise<void> {
  const operation = `cloudify.interfaces.relationship_lifecycle.${name}`;
  const links = run.state.topology.linksOf(source);
  for (const { relationship, targets } of name === "unlink" ? links.toReversed() : links) {
    const ends = [relationship.source_operations[operation], relationship.target_operations[operation]];
    if (!ends.some((definition) => definition?.operation)) continue;
    const tasks = targets.filter(accept).flatMap((target) =>
      ends.map(async (definition, end) => {
        if (!definition?.operation) return;
        const instance = end === 0 ? source : target;
        await run.task({ halt: run.signal, ...options, instance, operation, definition, edge: { source, target } });
      }),
    );
    for (const result of await Promise.allSettled(tasks)) if (result.status === "rejected") throw result.reason;
  }
}

async function perform(run: Run, instance: InstanceRecord, steps: Step[], options: OperationOptions): Promise<void> {
  for (const step of steps) {
    if ("state" in step) run.state.setState(instance, step.state);
    else if ("relationship" in step)
      await tolerate(run, instance, options, relate(run, instance, step.relationship, options));
    else if (run.state.topology.implements(instance, step.operation)) {
      await tolerate(run, instance, options, run.operation(instance, step.operation, options));
    }
  }
}

async function tolerate(run: Run, instance: InstanceRecord, options: OperationOptions, work: Promise<unknown>) {
  try {
    await work;
  } catch (error) {
    if (!options.failFast || !mayBeIgnored(error)) throw error;
    run.warn("Going on, as failures are ignored.", instance);
  }
}

function startedOutside(run: Run, instances: Instances): Instances {
  const inside = new Set(instances);
  return run.state.instances.filter((instance) => instance.state === "started" && !inside.has(instance));
}

async function relateTo(run: Run, sources: Instances, targets: Instances, name: string, how: LifecycleOptions) {
  const chosen = new Set(targets);
  await walk(run, sources, { order: "any" }, (source, halt) => {
    const options = { halt, workflow: how.workflow, failFast: how.ignoreFailure };
    const work = relate(run, source, name, options, (target) => chosen.has(target));
    return tolerate(run, source, options, work);
  });
}

function expect(run: Run, instances: Instances, stepsOf: (instance: InstanceRecord) => Step[]): void {
  for (const instance of instances) {
    const counts = (step: Step): boolean =>
      "operation" in step && run.state.topology.implements(instance, step.operation);
    run.progress.expected += stepsOf(instance).filter(counts).length;
  }
}
