/** One execution per deployment, across processes. */
import { describeProblem, KubewrightError, type Problem } from "../../plugin/errors.js";
import { tryLock, type Lock } from "../store/lock.js";
import type { ExecutionRecord } from "../store/records.js";
import type { Store } from "../store/store.js";
import { hasEnded } from "../store/resources.js";

/** A process holds the lock briefly after its execution has ended, and while it checks for orphaned executions. */
const HANDOVER_MS = 2000;

export function lockDeployment(store: Store, id: string): Lock {
  const latest = store.executions.latest(id);
  const lock = tryLock(store.home, id, latest && !hasEnded(latest) ? HANDOVER_MS / 10 : HANDOVER_MS);
  if (lock) {
    failOrphaned(store, id);
    return lock;
  }
  const running = store.executions.of(id).find((execution) => !hasEnded(execution));
  throw new KubewrightError({
    code: "execution-running",
    message: `The deployment "${id}" is busy${running ? ` with ${running.workflow_id} (execution ${running.id})` : ""}.`,
    advice: `Wait for it${running ? `, or run \`kubewright executions cancel ${running.id}\`` : ""}.`,
  });
}

export function whileLocked<T>(store: Store, id: string, work: () => T): T {
  const lock = lockDeployment(store, id);
  try {
    return work();
  } finally {
    lock.release();
  }
}

/** An execution that is stored as active while nobody holds the lock has lost its process, and is marked as failed. */
export function settled(store: Store, execution: ExecutionRecord): ExecutionRecord {
  const lock = hasEnded(execution) ? undefined : tryLock(store.home, execution.deployment_id, 0);
  if (!lock) return execution;
  try {
    failOrphaned(store, execution.deployment_id);
    return store.executions.find(execution.id) ?? execution;
  } finally {
    lock.release();
  }
}

function failOrphaned(store: Store, deploymentId: string): void {
  for (const execution of store.executions.of(deploymentId).filter((each) => !hasEnded(each))) {
    const { id, workflow_id } = execution;
    const advice = `Run the same command again, or \`kubewright executions resume ${id}\`.`;
    const problem: Problem = { code: "engine-died", message: "The process that ran this execution has ended.", advice };
    const where = { deployment_id: deploymentId, execution_id: id, workflow_id };
    store.events.append({ ...where, event_type: "workflow_failed", ...problem });
    const end = { error: describeProblem(problem), problems: [problem], ended_at: new Date().toISOString() };
    store.executions.put(id, { ...execution, status: "failed", ...end });
  }
}
