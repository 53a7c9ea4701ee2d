/** Whether to heal, and what. Times are in seconds. */
import type { MachineStatus, StatusReport } from "../../plugin/report.js";

const MAX_UNHEALTHY_PERCENT = 40;
const FIRST_BACK_OFF = 60;
const LONGEST_BACK_OFF = 3600;

/** Kept by Host instance, not by address: a fault that also hits each replacement must not use up all spares at once. */
export interface History {
  blockedSince: Record<string, number>;
  attempts: Record<string, { count: number; endedAt: number }>;
}

export type Decision =
  | { action: "none" }
  | { action: "wait" | "refuse"; reason: string }
  | { action: "heal"; reason: string; hostInstance: string };

type BlockedNode = MachineStatus & { hostInstance: string };

export const NO_HISTORY: History = { blockedSince: {}, attempts: {} };

function nodesOf({ machines }: StatusReport): MachineStatus[] {
  return machines.filter(({ role }) => role === "master" || role === "worker");
}

function blockedNodesOf(report: StatusReport): BlockedNode[] {
  return nodesOf(report).filter(
    (node): node is BlockedNode => node.state === "blocked" && node.hostInstance !== undefined,
  );
}

/** Starts the grace time of what is newly blocked, and forgets what has recovered. */
export function observe(history: History, report: StatusReport, now: number): History {
  const blockedSince = Object.fromEntries(
    blockedNodesOf(report).map(({ hostInstance }) => [hostInstance, history.blockedSince[hostInstance] ?? now]),
  );
  const attempts = Object.entries(history.attempts).filter(
    ([hostInstance, { endedAt }]) => hostInstance in blockedSince || now - endedAt < LONGEST_BACK_OFF,
  );
  return { blockedSince, attempts: Object.fromEntries(attempts) };
}

/** A heal that succeeded counts too: a machine that keeps failing is healed less and less often. */
export function afterAttempt(history: History, hostInstance: string, now: number): History {
  const { [hostInstance]: _since, ...blockedSince } = history.blockedSince;
  const count = (history.attempts[hostInstance]?.count ?? 0) + 1;
  return { blockedSince, attempts: { ...history.attempts, [hostInstance]: { count, endedAt: now } } };
}

/** Chooses at most one machine, masters first. */
export function decide(report: StatusReport, history: History, graceSeconds: number, now: number): Decision {
  const blocked = blockedNodesOf(report).sort((a, b) => Number(b.role === "master") - Number(a.role === "master"));
  if (blocked.length === 0) return { action: "none" };
  if (report.etcd?.quorum === false) {
    return { action: "refuse", reason: "etcd has no quorum. Bring its members back, or restore a backup." };
  }
  const nodes = nodesOf(report);
  const unhealthy = nodes.filter(({ state }) => state === "blocked" || state === "waiting").length;
  if (unhealthy > 1 && unhealthy * 100 > nodes.length * MAX_UNHEALTHY_PERCENT) {
    const share = `${unhealthy} of ${nodes.length} nodes are unhealthy, more than ${MAX_UNHEALTHY_PERCENT}%`;
    return { action: "refuse", reason: `${share}. Look for a common cause, then run kubewright heal.` };
  }

  const delays: string[] = [];
  for (const { role, address, reason, hostInstance } of blocked) {
    const attempts = history.attempts[hostInstance];
    const backOff = attempts ? Math.min(FIRST_BACK_OFF * 2 ** (attempts.count - 1), LONGEST_BACK_OFF) : 0;
    if (attempts && now < attempts.endedAt + backOff) {
      delays.push(`${role} ${address} is blocked after attempt ${attempts.count}; the back-off is ${backOff} s.`);
    } else if (now < (history.blockedSince[hostInstance] ?? now) + graceSeconds) {
      delays.push(`${role} ${address} is blocked; the grace time is ${graceSeconds} s.`);
    } else {
      return { action: "heal", hostInstance, reason: `${role} ${address} is blocked: ${reason}` };
    }
  }
  return { action: "wait", reason: delays.join(" ") };
}
