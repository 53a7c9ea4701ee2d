import { once, setMaxListeners } from "node:events";
import pLimit, { type LimitFunction } from "p-limit";
import type { Properties } from "../../plugin/context.js";
import type { NewEvent } from "../store/events.js";
import type { InstanceRecord } from "../store/records.js";
import { Consent } from "./consent.js";
import { Interrupted } from "./failure.js";
import { Queues } from "./queues.js";
import type { DeploymentState } from "./state.js";
import { runTask, type Task } from "./task.js";
import { Wakeups } from "./wakeups.js";
import type { Instances } from "./topology.js";

export const DEFAULT_CONCURRENCY = 64;

export interface RunSettings {
  state: DeploymentState;
  executionId: string;
  workflow: string;
  parameters: Properties;
  signal: AbortSignal;
  record: (event: NewEvent) => void;
  concurrency?: number;
  dryRun?: boolean;
  consent?: Consent;
  /** Shared with the runs that this one spawns. `open` turns false when the execution has ended. */
  progress?: Progress;
}

export interface Progress {
  expected: number;
  begun: number;
  finished: number;
  open: boolean;
}

export type OperationOptions = Partial<Pick<Task, "kwargs" | "workflow" | "failFast" | "isCheck" | "halt">>;

/** What a workflow works with: a deployment's state, a bounded number of operations at a time, and an event stream. */
export class Run {
  readonly state: DeploymentState;
  readonly executionId: string;
  readonly workflow: string;
  readonly parameters: Properties;
  readonly signal: AbortSignal;
  readonly dryRun: boolean;
  readonly progress: Progress;
  readonly slot: LimitFunction;
  /** The messages that operations have logged as errors. */
  readonly errors = new Set<string>();
  readonly wakeups = new Wakeups();
  readonly queues = new Queues();

  constructor(private readonly settings: RunSettings) {
    this.state = settings.state;
    this.executionId = settings.executionId;
    this.workflow = settings.workflow;
    this.parameters = settings.parameters;
    this.signal = settings.signal;
    this.dryRun = settings.dryRun ?? false;
    this.progress = settings.progress ?? { expected: 0, begun: 0, finished: 0, open: true };
    this.slot = pLimit(settings.concurrency ?? DEFAULT_CONCURRENCY);
    setMaxListeners(0, this.signal);
  }

  /** Another run within the same execution. */
  with(changes: Partial<RunSettings>): Run {
    return new Run({ ...this.settings, progress: this.progress, ...changes });
  }

  /** Runs a node's operation, if it has one. Throws Failure or Interrupted. */
  async operation(instance: InstanceRecord, operation: string, options: OperationOptions = {}): Promise<unknown> {
    const definition = this.state.topology.nodeOf(instance).operations[operation];
    if (!definition?.operation) return undefined;
    return this.task({ halt: this.signal, ...options, instance, operation, definition });
  }

  /** The states and results that led here are on disk before the operation touches anything. */
  async task(task: Task): Promise<unknown> {
    await this.state.durable();
    return runTask(this, task);
  }

  begin(task: Task): void {
    this.progress.begun++;
    const message = `Task started '${task.operation}'${this.dryRun ? " (dry run)" : ""}`;
    this.emit({ event_type: "task_started", message }, task);
  }

  succeed(task: Task): void {
    this.assertOpen();
    this.progress.finished++;
    this.emit({ event_type: "task_succeeded", message: `Task succeeded '${task.operation}'` }, task);
  }

  /** Ends an operation that has outlived a forced cancel. */
  assertOpen(): void {
    if (!this.progress.open) throw new Interrupted();
  }

  /** Goes on only if the user agrees to these losses, and records that. A cancel ends the wait for an answer. */
  async confirm(losses: string[]): Promise<void> {
    if (this.dryRun || losses.length === 0) return;
    const { consent = new Consent(this.state.deployment.id) } = this.settings;
    const cancelled = this.signal.aborted ? Promise.resolve() : once(this.signal, "abort");
    const agreed = await Promise.race([consent.obtain(losses), cancelled.then(() => undefined)]);
    if (!agreed) throw new Interrupted();
    this.recordConsent(agreed);
  }

  recordConsent(losses: Iterable<string>): void {
    for (const loss of losses) this.warn(`Confirmed: ${loss}`);
  }

  stage(message: string): void {
    this.emit({ event_type: "workflow_stage", message });
  }

  warn(message: string, instance?: InstanceRecord): void {
    this.emit({ level: "warning", message }, instance && { instance });
  }

  emit(event: Omit<NewEvent, "deployment_id">, about?: { instance: InstanceRecord; operation?: string }): void {
    if (!this.progress.open) return;
    this.settings.record({
      ...event,
      message: this.state.masker.text(String(event.message)),
      deployment_id: this.state.deployment.id,
      execution_id: this.executionId,
      workflow_id: this.workflow,
      node_name: about?.instance.node_id,
      node_instance_id: about?.instance.id,
      operation: about?.operation,
      machine: about && this.state.topology.machineOf(about.instance),
    });
  }
}

/** A parameter that may be one name, a list of names, or empty. */
export function namesIn(value: unknown): string[] {
  return [value].flat().filter((name): name is string => typeof name === "string" && name !== "");
}

/** The instances that pass the workflow's filters. A name that does not exist is an error, not an empty choice. */
export function selected({ state: { topology }, parameters }: Run): Instances {
  const types = namesIn(parameters.type_names);
  const nodes = namesIn(parameters.node_ids).map((id) => topology.node(id).id);
  const ids = new Set(namesIn(parameters.node_instance_ids).map((id) => topology.get(id).id));
  return topology.instances.filter(
    (instance) =>
      (ids.size === 0 || ids.has(instance.id)) &&
      (nodes.length === 0 || nodes.includes(instance.node_id)) &&
      (types.length === 0 || topology.nodeOf(instance).type_hierarchy.some((type) => types.includes(type))),
  );
}
