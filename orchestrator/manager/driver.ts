/** Takes one execution from its first event to its end status. The caller holds the deployment's lock. */
import { describeProblem, type Problem } from "../../plugin/errors.js";
import type { ExecutionRecord } from "../store/records.js";
import type { Workflow } from "../workflows/builtin.js";
import type { Consent } from "../workflows/consent.js";
import { Interrupted, problemsOf } from "../workflows/failure.js";
import { tryWalk } from "../workflows/graph.js";
import { Run } from "../workflows/run.js";
import type { DeploymentState } from "../workflows/state.js";

const FINISH = "kubewright.workflow.finish";
const FINISH_TIMEOUT_MS = 30_000;
/** How soon a cancel from another process is seen, and progress stored. */
const WATCH_MS = 200;

export class Driver {
  readonly #cancel = new AbortController();
  readonly #run: Run;
  #abandon = (): void => undefined;
  readonly #abandoned = new Promise<"abandoned">((resolve) => (this.#abandon = () => resolve("abandoned")));

  constructor(
    private readonly state: DeploymentState,
    private readonly execution: ExecutionRecord,
    private readonly consent: Consent,
    concurrency: number | undefined,
  ) {
    this.#run = new Run({
      state,
      executionId: execution.id,
      workflow: execution.workflow_id,
      parameters: execution.parameters,
      signal: this.#cancel.signal,
      record: (event) => state.store.events.append(event),
      concurrency,
      consent,
      dryRun: execution.is_dry_run,
    });
  }

  async drive(workflow: Workflow): Promise<void> {
    const run = this.#run;
    const watcher = setInterval(() => this.#watch(), WATCH_MS);
    run.emit({ event_type: "workflow_started", message: `Starting '${run.workflow}' workflow execution` });
    run.recordConsent(this.consent.agreed);
    let problems: Problem[] = [];
    let wasInterrupted = false;
    try {
      wasInterrupted = (await Promise.race([workflow(run), this.#abandoned])) === "abandoned";
    } catch (error) {
      wasInterrupted = error instanceof Interrupted;
      problems = this.state.masker.json(problemsOf(error));
    }
    if (run.progress.begun > 0 && !run.dryRun) await Promise.race([this.#finish(), this.#abandoned]);
    clearInterval(watcher);
    this.#end(wasInterrupted, problems);
  }

  cancel(force: boolean): void {
    this.#cancel.abort(new Interrupted("The execution was cancelled."));
    if (force) this.#abandon();
  }

  #watch(): void {
    const { store } = this.state;
    const { id } = this.execution;
    const stored = store.executions.get(id);
    if (stored.status !== "started") this.cancel(stored.status === "force_cancelling");
    const counts = this.#counts();
    if (Object.entries(counts).every(([key, count]) => stored[key as keyof typeof counts] === count)) return;
    store.db.later(() => store.executions.put(id, { ...store.executions.get(id), ...counts }));
  }

  #counts(): Pick<ExecutionRecord, "finished_operations" | "total_operations"> {
    const { expected, begun, finished } = this.#run.progress;
    return { finished_operations: finished, total_operations: Math.max(expected, begun) };
  }

  /** Lets the plugin give back what it holds for the execution. It runs after a cancel too, so it has its own signal. */
  async #finish(): Promise<void> {
    const signal = AbortSignal.timeout(FINISH_TIMEOUT_MS);
    const run = this.#run.with({ signal });
    const instances = this.state.instances.filter((instance) => this.state.topology.implements(instance, FINISH));
    // As text, so that the names of secrets in it are not replaced by their values.
    const kwargs = { inputs: JSON.stringify(this.state.deployment.inputs) };
    const walked = tryWalk(run, instances, { order: "any", keepGoing: true }, (instance, halt) =>
      run.operation(instance, FINISH, { kwargs, halt, failFast: true, isCheck: true }),
    );
    const late = new Promise((_resolve, reject) => signal.addEventListener("abort", () => reject(new Interrupted())));
    await Promise.race([walked, late]).catch(() => run.warn(`${FINISH} did not end in time.`));
  }

  #end(wasInterrupted: boolean, found: Problem[]): void {
    const run = this.#run;
    const problems = [...new Map(found.map((problem) => [describeProblem(problem), problem])).values()];
    const error = problems.map(describeProblem).join("\n");
    const status = wasInterrupted ? "cancelled" : problems.length > 0 ? "failed" : "terminated";
    const outcome = status === "terminated" ? "succeeded" : status;
    run.emit({
      event_type: `workflow_${outcome}`,
      message: `'${run.workflow}' workflow execution ${outcome}${error && `: ${error}`}`,
      code: problems[0]?.code,
      advice: problems[0]?.advice,
    });
    run.progress.open = false;
    this.state.close();
    const counts = this.#counts();
    // The total was an estimate, which may have counted operations that had nothing to do.
    if (status === "terminated") counts.total_operations = counts.finished_operations;
    const end = { status, error, problems, ...counts, ended_at: new Date().toISOString() } as const;
    this.state.store.executions.put(this.execution.id, { ...this.execution, ...end });
  }
}
