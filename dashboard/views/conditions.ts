/** How states read on the page. */
import type {
  Deployment,
  Execution,
  ExecutionStatus,
  LogEvent,
  MachineStatus,
  Status,
  StatusReport,
} from "../api/resources.js";
import type { Condition, Tone } from "../components/badge.js";

export const EXECUTION: Record<ExecutionStatus, Condition> = {
  started: { tone: "busy", label: "Running" },
  cancelling: { tone: "warn", label: "Cancelling" },
  force_cancelling: { tone: "warn", label: "Cancelling" },
  terminated: { tone: "good", label: "Completed" },
  failed: { tone: "bad", label: "Failed" },
  cancelled: { tone: "idle", label: "Cancelled" },
};

export function isRunning(status: ExecutionStatus | null): boolean {
  return status === "started" || status === "cancelling" || status === "force_cancelling";
}

export function isMember({ role }: MachineStatus): boolean {
  return role === "master" || role === "worker";
}

const MACHINE_TONES: Record<MachineStatus["state"], Tone> = {
  active: "good",
  waiting: "warn",
  maintenance: "busy",
  blocked: "bad",
};

export function machineCondition(machine: MachineStatus): Condition {
  const { role, reachable } = machine;
  if (role === "replaced") return reachable ? { tone: "warn", label: "back" } : { tone: "idle", label: "gone" };
  if (role === "spare" && reachable === false) return { tone: "warn", label: "unreachable" };
  if (role === "spare" && machine.state !== "blocked") return { tone: "idle", label: "available" };
  return { tone: MACHINE_TONES[machine.state], label: machine.state };
}

export function instanceCondition(state: string, running = true): Condition {
  if (state === "started") return { tone: "good", label: state };
  if (["uninitialized", "deleted", "stopped"].includes(state)) return { tone: "idle", label: state };
  return running ? { tone: "busy", label: state } : { tone: "warn", label: `left while ${state}` };
}

export function health(deployment: Deployment, status: Status | undefined): Condition {
  if (isRunning(deployment.latest_execution_status)) return { tone: "busy", label: "In progress" };
  if (!status || status.stale) return { tone: "idle", label: "Checking" };
  if (status.report)
    return status.report.healthy ? { tone: "good", label: "Healthy" } : { tone: "bad", label: "Unhealthy" };
  if (deployment.installation_status === "active") {
    return status.error ? { tone: "warn", label: "Unknown" } : { tone: "good", label: "Installed" };
  }
  return deployment.latest_execution_status === "failed"
    ? { tone: "bad", label: "Failed" }
    : { tone: "idle", label: "Not installed" };
}

/** "2 of 3": how many machines of a role are active. */
export function activeCount(report: StatusReport, role: MachineStatus["role"]): { value: string; tone?: Tone } {
  const machines = report.machines.filter((machine) => machine.role === role);
  const active = machines.filter(({ state }) => state === "active").length;
  if (active === machines.length) return { value: String(active) };
  return {
    value: `${active} of ${machines.length}`,
    tone: machines.some(({ state }) => state === "blocked") ? "bad" : "warn",
  };
}

/** `renew_certificates` reads "Renew certificates". */
export function titleOf(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

export function executionTitle({ workflow_id, parameters }: Pick<Execution, "workflow_id" | "parameters">): string {
  const { scalable_entity_name: pool, count, delta, operation_kwargs: kwargs } = parameters;
  const { plan, version } = (kwargs ?? {}) as { plan?: boolean; version?: string };
  if (typeof pool === "string") {
    if (typeof count === "number") return `Scale ${pool} to ${count}`;
    return `Scale ${pool} ${Number(delta) < 0 ? "in" : "out"} by ${Math.abs(Number(delta))}`;
  }
  const target = workflow_id === "upgrade" && version ? ` to ${version}` : "";
  return `${titleOf(workflow_id)}${target}${plan ? " (plan only)" : ""}`;
}

/** What an execution left for the user to see to, such as a machine that it could not wipe. */
export function warningsOf(events: LogEvent[] = []): string[] {
  return events
    .filter(({ level, message }) => level === "warning" && !message.startsWith("Confirmed: "))
    .map(({ machine, message }) => (machine && !message.includes(machine) ? `${machine}: ${message}` : message));
}
