/** Folds an execution's events into what each machine did, and when. */
import type { LogEvent } from "../../api/resources.js";

export interface Step {
  /** The node and the operation: "worker configure". */
  name: string;
  start: number;
  end?: number;
  /** `waiting` is the time from a first attempt that asked for a retry to the attempt that did the work. */
  outcome: "running" | "done" | "waiting" | "failed" | "interrupted";
}

export interface Lane {
  /** A machine's address, or the node of instances that are on no machine. */
  name: string;
  steps: Step[];
}

const OUTCOMES: Record<string, Step["outcome"]> = {
  task_succeeded: "done",
  task_failed: "failed",
  task_rescheduled: "waiting",
};
const BOUNDARIES = new Set(["workflow_started", "workflow_succeeded", "workflow_failed", "workflow_cancelled"]);

export function stepName({ node_name, operation }: LogEvent): string {
  return operation ? `${node_name ?? ""} ${operation.slice(operation.lastIndexOf(".") + 1)}`.trim() : "";
}

/** Names the lane of an event. A host's first events come before it has an address, so they take that of its later events. */
export function laneNamer(events: readonly LogEvent[]): (event: LogEvent) => string {
  const machines = new Map<string | null, string>();
  for (const { node_instance_id: id, machine } of events)
    if (id && machine && !machines.has(id)) machines.set(id, machine);
  return (event) => event.machine ?? machines.get(event.node_instance_id) ?? event.node_name ?? "";
}

export function lanesOf(events: readonly LogEvent[], laneOf: (event: LogEvent) => string): Lane[] {
  const lanes = new Map<string, Step[]>();
  const open = new Map<string, { attempt?: Step; wait?: Step }>();
  for (const event of events) {
    const type = event.event_type;
    if (type === null) continue;
    const time = Date.parse(event.timestamp);
    if (BOUNDARIES.has(type)) {
      for (const { attempt, wait } of open.values()) {
        if (attempt) Object.assign(attempt, { end: time, outcome: "interrupted" });
        if (wait) wait.end ??= time;
      }
      open.clear();
      continue;
    }
    const key = `${event.node_instance_id} ${event.operation}`;
    const { attempt, wait } = open.get(key) ?? {};
    const steps = lanes.get(laneOf(event)) ?? [];
    const outcome = OUTCOMES[type];
    if (type === "task_started") {
      const step: Step = { name: stepName(event), start: time, outcome: "running" };
      if (wait) wait.end = time;
      lanes.set(laneOf(event), steps);
      steps.push(step);
      open.set(key, { attempt: step, wait });
    } else if (outcome === "waiting" && attempt) {
      // Consecutive retries are shown as one wait.
      if (wait && steps.includes(attempt)) steps.splice(steps.indexOf(attempt), 1);
      open.set(key, { wait: Object.assign(wait ?? attempt, { outcome, end: undefined }) });
    } else if (outcome && attempt) {
      Object.assign(attempt, { outcome, end: time });
      open.delete(key);
    }
  }
  return [...lanes].map(([name, steps]) => ({ name, steps }));
}

/** The steps that took longest on any one machine. Waits are left out: they are some other step's time. */
export function slowest(lanes: Lane[], now: number): [string, number][] {
  const longest = new Map<string, number>();
  for (const { name, start, end = now, outcome } of lanes.flatMap(({ steps }) => steps)) {
    if (outcome !== "waiting") longest.set(name, Math.max(longest.get(name) ?? 0, end - start));
  }
  return [...longest].sort((a, b) => b[1] - a[1]).slice(0, 4);
}
