/** Takes machines in turn: masters one at a time, workers in batches. */
import { type Cluster, note, type ClusterNode } from "../cluster/cluster.js";
import { membersOf } from "../cluster/record.js";
import { withLock } from "../kubernetes/lock.js";
import { inTurn } from "../cluster/turns.js";
import { Retry } from "../errors.js";

export type Rollout = "upgrade" | "maintain" | "renewal" | "update";

/** The wait has a limit, because this run may not include the interrupted machine. */
const HEAD_START_RETRIES = 5;

/** Runs the work in the machine's turn, during which heal leaves it alone. An interrupted machine goes first next time. */
export async function inRollingTurn(node: ClusterNode, why: Rollout, work: () => Promise<void>): Promise<void> {
  const { cluster, member } = node;
  const turn = `${why}-${member.role}s`;
  if (mustGiveWay(node, why, turn)) throw new Retry("Waiting for a machine that was interrupted");
  const noted = async (): Promise<void> => {
    const before = member.maintenance === "stopped" ? member.maintenance : undefined;
    await note(node, { maintenance: before ?? why, unfinished: why });
    try {
      await work();
    } catch (error) {
      await note(node, { maintenance: before });
      throw error;
    }
    await note(node, { maintenance: before, unfinished: undefined });
  };
  const size = member.role === "master" ? 1 : batchSize(cluster, why);
  await withLock(cluster, () => inTurn(cluster, turn, noted, { size, queued: true }));
}

/** Drained pods need somewhere to go, so half of the workers stay in service. */
function batchSize({ settings, record }: Cluster, why: Rollout): number {
  if (why !== "upgrade" && why !== "maintain") return settings.batch_size;
  return Math.min(settings.batch_size, Math.max(1, Math.floor(membersOf(record, "worker").length / 2)));
}

function mustGiveWay({ cluster, member }: ClusterNode, why: Rollout, turnName: string): boolean {
  const { executionId, retryNumber } = cluster.ctx;
  if (member.unfinished === why || retryNumber >= HEAD_START_RETRIES) return false;
  const turn = cluster.record.turns[turnName];
  const holders = turn?.execution === executionId ? turn.holders : [];
  return cluster.nodes(member.role).some(({ hostId, member: other, pool }) => {
    const instance = pool.hosts.find(({ id }) => id === hostId)?.instance ?? "";
    return other.unfinished === why && !holders.includes(instance);
  });
}
