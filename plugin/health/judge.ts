import { cordonedByUs } from "../kubernetes/drain.js";
import { isReady, type KubeNode } from "../kubernetes/nodes.js";
import type { Member } from "../cluster/record.js";
import type { MachineState } from "../report.js";
import type { Finding } from "../verify/findings.js";
import type { HealthReading } from "./machine-health.js";

export interface Verdict {
  state: MachineState;
  reason: string;
}

export interface Observations {
  member: Member;
  health: HealthReading;
  /** Whether its install has finished. */
  started: boolean;
  /** `unknown` if no API server answers, `unasked` if we have no kubeconfig. */
  node: KubeNode | "missing" | "unknown" | "unasked";
  /** What the operator has yet to do before it can be Ready. */
  awaited?: string;
  /** The result of starting a pod there, if one was tried. */
  pod?: Finding;
}

const UNFINISHED = "heal has not finished its rejoin";

/** Whether the machine itself is at fault. One that only awaits the end of its rejoin must not be reset again. */
export function isBroken({ state, reason }: Verdict): boolean {
  return state === "blocked" && reason !== UNFINISHED;
}

/** A blocked machine needs heal or a person. A waiting one needs something else to happen first. */
export function judge(observations: Observations): Verdict {
  const { member, node } = observations;
  if (member.maintenance) return { state: "maintenance", reason: member.maintenance };
  const verdict = judgeHealth(observations);
  if (typeof node !== "object" || !node.spec.unschedulable) return verdict;
  // Outside a turn, a cordon of ours was left by a failed workflow, so it does not mean maintenance.
  return verdict.state === "blocked" && cordonedByUs(node) ? verdict : { state: "maintenance", reason: "cordoned" };
}

function judgeHealth({ member, health, started, node, awaited, pod }: Observations): Verdict {
  const blocked = (reason: string): Verdict => ({ state: "blocked", reason });
  const known = typeof node === "object" ? node : undefined;
  if ("unreachable" in health)
    return blocked(`unreachable${isReady(known) ? ", but its Node is Ready" : ""}: ${health.unreachable}`);
  if (!member.joined && !started) return { state: "waiting", reason: "has not joined yet" };
  if (!health.prepared) return blocked("has lost its software or its marker");
  if (health.membership !== "member" || !member.joined) return blocked("is not a member of the cluster");
  if (health.stopped.length > 0) return blocked(`${health.stopped.join(" and ")} not running`);
  if ((health.certificateDaysLeft ?? 0) < 0) return blocked("its certificates have expired");
  if (health.apiReady === false) return blocked("its API server or etcd is not ready");
  if (node === "unknown") return { state: "waiting", reason: "no API server answers" };
  if (node === "missing") return blocked("its Node is missing");
  if (node === "unasked" || isReady(node)) {
    if (member.rejoining) return blocked(UNFINISHED);
    if (pod?.result !== "failed") return { state: "active", reason: "" };
    return { state: pod.awaitsOperator || !started ? "waiting" : "blocked", reason: pod.detail.replaceAll("\n", " ") };
  }
  const ready = node.status.conditions?.find(({ type }) => type === "Ready");
  if (awaited && ready?.status === "False") return { state: "waiting", reason: awaited };
  return { state: started ? "blocked" : "waiting", reason: `not Ready: ${ready?.message ?? "no status yet"}` };
}
