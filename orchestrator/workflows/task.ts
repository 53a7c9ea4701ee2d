/** Runs one operation on one instance, with its retries and its time-out. */
import type { Properties } from "../../plugin/context.js";
import { isKubewrightError, isRetry, KubewrightError, messageOf, type Problem } from "../../plugin/errors.js";
import type { PlanOperation } from "../dsl/plan.js";
import type { InstanceRecord } from "../store/records.js";
import { contextFor } from "./context.js";
import { Failure, Interrupted } from "./failure.js";
import type { Run } from "./run.js";
import { isShipped, loadOperation } from "./scripts.js";

/** The defaults of Cloudify's `cfy install`. */
const DEFAULT_RETRIES = 5;
const DEFAULT_INTERVAL_SECONDS = 3;
/** A bug in a script does not pass, however patient the operation is with a slow machine. */
const RETRIES_OF_A_BUG = 2;
/** The plugin's operations retry without limit to wait for each other, but an unexpected error must not go on forever. */
const RETRIES_OF_A_SHIPPED_FAULT = 5;
/** The pause before an early wake-up grows with each attempt, so that operations cannot keep each other busy. */
const EARLY_WAKE_MS = { first: 10, slowest: 1000 };

export interface Task {
  instance: InstanceRecord;
  operation: string;
  definition: PlanOperation;
  kwargs?: Properties;
  /** For an operation of a relationship. */
  edge?: { source: InstanceRecord; target: InstanceRecord };
  /** What the operation is told it is part of, where that is not the execution's workflow. */
  workflow?: string;
  /** Retry only when the operation asks for it. */
  failFast?: boolean;
  /** A failure is an answer, and is logged as a warning. */
  isCheck?: boolean;
  /** Once it aborts, no further attempt starts. */
  halt: AbortSignal;
}

export async function runTask(run: Run, task: Task): Promise<unknown> {
  const interval = task.definition.retry_interval ?? DEFAULT_INTERVAL_SECONDS;
  let retries = 0;
  let attempts = 0;
  let faults = 0;
  let lastReason: string | undefined;
  /** Set while a retry is counted and not yet due: attempts after an early wake-up are free. */
  let dueAt: number | undefined;
  let queue: string | undefined;
  /** When this operation leaves its queue, the next may have no more reason to wait either. */
  const moveTo = (next?: string): void => {
    if (queue !== undefined && queue !== next) run.wakeups.changed(queue, task);
    queue = next;
  };

  for (;;) {
    let since = run.wakeups.now;
    try {
      const result = await run.slot(async () => {
        if (task.halt.aborted || run.signal.aborted) throw new Interrupted();
        if (attempts++ === 0) run.begin(task);
        since = run.wakeups.now;
        return run.dryRun ? undefined : attempt(run, task, retries);
      });
      moveTo(undefined);
      run.succeed(task);
      return result;
    } catch (error) {
      moveTo(isRetry(error) && error.queue !== undefined ? `queue ${error.queue}` : undefined);
      if (error instanceof Interrupted || run.signal.aborted) throw new Interrupted();
      const limit = retryLimit(task, error);
      const isFree = isRetry(error) && dueAt !== undefined && performance.now() < dueAt;
      if (!isFree && retries++ >= limit) throw fail(run, task, error);
      const isOurFault = !isRetry(error) && !isKubewrightError(error) && isShipped(run.state.folder, task.definition);
      if (isOurFault && faults++ >= RETRIES_OF_A_SHIPPED_FAULT) throw fail(run, task, error);

      const pauseMs = 1000 * (isRetry(error) ? error.afterSeconds : interval);
      if (messageOf(error) !== lastReason) {
        lastReason = messageOf(error);
        run.emit({ event_type: "task_rescheduled", message: lastReason }, task);
      }
      // Until its stack is read, an error keeps alive all that the attempt had, and hundreds may be waiting here.
      if (error instanceof Error) void error.stack;
      const links = isRetry(error) ? run.state.topology.linksOf(task.instance) : [];
      const ids = links.flatMap(({ targets }) => targets.map(({ id }) => id));
      // The one that was before it in the queue has seen all changes so far, so its own wait begins only now.
      const wait = (wasBehind: boolean): Promise<"due" | "early"> => {
        const next = performance.now() + pauseMs;
        dueAt = isFree && !wasBehind ? Math.min(dueAt ?? next, next) : next;
        return run.wakeups.wait({
          ids: new Set(queue === undefined ? ids : [...ids, queue]),
          waiter: task,
          since: wasBehind ? run.wakeups.now : since,
          atLeastMs: Math.min(EARLY_WAKE_MS.first * attempts, EARLY_WAKE_MS.slowest),
          atMostMs: Math.max(0, dueAt - performance.now()),
          signal: task.halt,
        });
      };
      const woken = await (queue === undefined ? wait(false) : run.queues.asFirst(queue, task, wait));
      if (woken === "due") dueAt = undefined;
    }
  }
}

function retryLimit({ definition, failFast }: Task, error: unknown): number {
  const declared = definition.max_retries ?? DEFAULT_RETRIES;
  const limit = declared < 0 ? Infinity : declared;
  if (isRetry(error)) return limit;
  if (failFast) return 0;
  if (isKubewrightError(error, "operation-timeout") && definition.timeout_recoverable) return limit;
  if (isKubewrightError(error)) return 0;
  const isBug = error instanceof TypeError || error instanceof ReferenceError || error instanceof SyntaxError;
  return isBug ? Math.min(limit, RETRIES_OF_A_BUG) : limit;
}

async function attempt(run: Run, task: Task, retryNumber: number): Promise<unknown> {
  const operation = await loadOperation(run.state, task.definition);
  const { timeout } = task.definition;
  if (!timeout) return operation(contextFor(run, task, retryNumber, run.signal));

  const deadline = new AbortController();
  const cancel = (): void => deadline.abort(run.signal.reason);
  run.signal.addEventListener("abort", cancel);
  let timer: NodeJS.Timeout | undefined;
  const expiry = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(() => {
      const advice = "Find what it waits for, or raise the operation's `timeout` in the blueprint.";
      const error = new KubewrightError({
        code: "operation-timeout",
        message: `Timed out after ${timeout} s.`,
        advice,
      });
      reject(error);
      deadline.abort(error);
    }, timeout * 1000);
  });
  try {
    return await Promise.race([expiry, operation(contextFor(run, task, retryNumber, deadline.signal))]);
  } finally {
    clearTimeout(timer);
    run.signal.removeEventListener("abort", cancel);
  }
}

function fail(run: Run, task: Task, error: unknown): Failure {
  const { topology, masker } = run.state;
  const step = task.operation.split(".").at(-1);
  const host = topology.machineOf(task.instance) ?? undefined;
  const where = { host: host ?? task.instance.id, step };
  const message = messageOf(error);
  const advice = "Remove the cause, then run the same command again.";
  let problem: Problem = { ...where, code: "operation-failed", message, advice };
  if (isKubewrightError(error)) problem = { host, ...error.problem };
  else if (isRetry(error)) problem = { ...where, code: "retries-exhausted", message };
  problem = masker.json(problem);

  const traceback = masker.text((error instanceof Error && error.stack) || "");
  run.emit(
    {
      ...(task.isCheck ? { level: "warning" } : { event_type: "task_failed" }),
      message: problem.message,
      code: problem.code,
      advice: problem.advice ?? null,
      error_causes: [{ type: error instanceof Error ? error.name : "Error", message: problem.message, traceback }],
    },
    task,
  );
  return new Failure([problem]);
}
