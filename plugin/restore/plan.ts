/** Turns the machines' assignments into the plan of a restore. */
import { randomUUID } from "node:crypto";
import { compactTime } from "../backup/archive.js";
import { Cluster } from "../cluster/cluster.js";
import { type Member, membersOf, type RestorePlan } from "../cluster/record.js";
import { keptFolder } from "../kubeadm/etcd-data.js";
import { checkClaims } from "../lifecycle/assign.js";
import type { Assignment, RestoreAction } from "./assignments.js";
import type { RestoreSurvey } from "./survey.js";

/** How far to raise etcd's revision, so that it exceeds any that a client has seen, even after an earlier restore. */
function revisionBump(takenAt = Infinity): number {
  return 1e9 + Math.max(0, Math.round(Date.now() / 1000 - takenAt)) * 1e4;
}

/** Puts the assigned machines into the draft's record, and runs preflight on all but the known members that stay. */
export async function checkAssignments(draft: Cluster, assignments: Assignment[], former: Member[]): Promise<void> {
  const known = (address: string): Member | undefined => former.find((member) => member.address === address);
  const staying = assignments.filter(
    ({ action, address }) => (action === "keep" || action === "vacant") && known(address),
  );
  const memberFor = ({ hostId, address, pool }: Assignment) =>
    [hostId, { ...known(address)!, pool: pool.name }] as const;
  draft.record.machines = Object.fromEntries(staying.map(memberFor));
  const claims = assignments.filter((assignment) => !staying.includes(assignment));
  const checked = await checkClaims(
    draft,
    claims.map(({ hostId, pool, address, action }) => ({
      hostId,
      pool,
      machine: draft.machine(address),
      rebuilt: action !== "keep",
    })),
  );
  Object.assign(draft.record.machines, checked);
  for (const { hostId, address, action, pool } of assignments) {
    const member = draft.record.machines[hostId]!;
    // The first master counts as joined once it serves the restored data.
    if (action !== "vacant" || pool.role === "master") member.joined = pool.role === "worker" && action === "keep";
    if (action === "reset" && known(address)?.adopted) member.adopted = true;
  }
}

export function planRestore({ ctx, record }: Cluster, survey: RestoreSurvey): RestorePlan {
  const { assignments, firstMaster, former, backup } = survey;
  const hostsWith = (...actions: RestoreAction[]): string[] =>
    assignments.filter(({ action }) => actions.includes(action)).map(({ hostId }) => hostId);
  const standing = Object.entries(record.machines).filter(
    ([hostId, { joined }]) => joined || hostId === firstMaster.hostId,
  );
  const names = new Set([...former, ...membersOf(record)].map(({ name }) => name));
  return {
    id: `${compactTime(new Date())}-${randomUUID().slice(0, 6)}`,
    execution: ctx.executionId,
    source: backup ? "archive" : "survivor",
    seed: firstMaster.hostId,
    seeded: false,
    revisionBump: revisionBump(backup?.manifest.takenAt),
    toClear: hostsWith("reset"),
    rebuild: hostsWith("reset", "new"),
    vacant: hostsWith("vacant"),
    pending: hostsWith("keep", "reset", "new"),
    staleNodes: [...names].filter((name) => !standing.some(([, member]) => member.name === name)),
  };
}

export function describeAssignment({ hostId, pool, action }: Assignment, plan: RestorePlan): string {
  const kept = `keep its data in ${keptFolder(plan)}`;
  const last = hostId === plan.seed ? "restore the backup there" : `join it as a ${pool.role}`;
  if (action === "vacant") return `gone, and ${pool.name} has no spare: add one and heal, or scale in`;
  if (action === "new") return `prepare it, and ${last}`;
  if (action === "reset") return `${pool.role === "master" ? `${kept}, ` : ""}reset it, and ${last}`;
  return pool.role === "master" ? `${kept}, and rebuild etcd from that` : "restart its kubelet; its containers stay";
}
