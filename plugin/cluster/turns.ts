import { isRetry, KubewrightError, Retry } from "../errors.js";
import type { Cluster } from "./cluster.js";
import type { ClusterRecord, Turn } from "./record.js";

export interface TurnOptions {
  /** How many instances may hold it at once. */
  size?: number;
  /** Whether the waiting instances go on after the holder has failed. A function is called at the failure. */
  independent?: boolean | (() => boolean);
  /** Each that waits has work of its own to do, so they can wait in a queue. Otherwise one may do it for all. */
  queued?: boolean;
}

/** Runs `work` while this instance holds the named turn. While others hold it, the operation is retried. */
export async function inTurn<T>(
  cluster: Cluster,
  name: string,
  work: () => Promise<T>,
  { size = 1, independent = false, queued = false }: TurnOptions = {},
): Promise<T> {
  const { executionId, instance, retryNumber } = cluster.ctx;
  const refusal = await cluster.change((record) => {
    if (record.turns[name]?.execution !== executionId) record.turns[name] = { execution: executionId, holders: [] };
    const turn = record.turns[name];
    if (turn.failed === instance.id) delete turn.failed;
    if (turn.holders.includes(instance.id)) return undefined;
    if (turn.failed || turn.holders.length >= size) return { failed: turn.failed };
    turn.holders.push(instance.id);
    return undefined;
  });
  // In a resumed execution, the instance that failed gets the time of one retry to take its turn again.
  if (refusal?.failed && retryNumber > 0) {
    throw new KubewrightError({
      code: "halted",
      message: `${instance.id} was left as it is, because ${refusal.failed} failed.`,
      advice: "Mend that failure, then resume the execution.",
    });
  }
  if (refusal) throw new Retry(`Waiting for its turn (${name})`, undefined, queued ? name : undefined);

  let failed = false;
  try {
    return await work();
  } catch (error) {
    failed = !(typeof independent === "function" ? independent() : independent) && !isRetry(error);
    throw error;
  } finally {
    await cluster.change(({ turns: { [name]: turn } }) => {
      if (!turn) return;
      turn.holders = turn.holders.filter((holder) => holder !== instance.id);
      if (failed) turn.failed = instance.id;
    });
  }
}

/**
 * Releases the turns that this instance held when its execution was killed. A resumed heal skips an instance that has
 * become healthy, so its status check is the last chance to do that.
 */
export async function giveUpTurns(cluster: Cluster): Promise<void> {
  const { executionId, instance } = cluster.ctx;
  const held = ({ turns }: ClusterRecord): Turn[] =>
    Object.values(turns).filter(({ execution, holders }) => execution === executionId && holders.includes(instance.id));
  if (held(cluster.record).length === 0) return;
  await cluster.change((record) => {
    for (const turn of held(record)) turn.holders = turn.holders.filter((holder) => holder !== instance.id);
  });
}
