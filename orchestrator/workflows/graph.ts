import { setMaxListeners } from "node:events";
import type { InstanceRecord } from "../store/records.js";
import { Failure, Interrupted, problemsOf } from "./failure.js";
import type { Run } from "./run.js";
import type { Instances } from "./topology.js";

export interface Walk {
  order: "targets-first" | "dependents-first" | "any";
  /** After a failure, go on with whatever does not depend on it. Otherwise only running operations finish. */
  keepGoing?: boolean;
}

export type Visit = (instance: InstanceRecord, halt: AbortSignal) => Promise<unknown>;

export interface Outcome {
  failed: Map<InstanceRecord, unknown>;
  skipped: InstanceRecord[];
}

/** Visits the chosen instances, each as soon as its turn comes. Order also holds through instances not chosen. */
export async function tryWalk(run: Run, chosen: Instances, { order, keepGoing }: Walk, visit: Visit): Promise<Outcome> {
  const { topology } = run.state;
  const selected = new Set(chosen);
  const outcome: Outcome = { failed: new Map(), skipped: [] };
  const halt = new AbortController();
  const stop = (): void => halt.abort();
  setMaxListeners(0, halt.signal);
  run.signal.addEventListener("abort", stop);

  const before = (instance: InstanceRecord): Instances[] => {
    if (order === "any") return [];
    if (order === "dependents-first") return topology.dependentsOf(instance);
    return topology.linksOf(instance).map(({ targets }) => targets);
  };
  const passedAll = memoized(async (group: Instances) => (await Promise.all(group.map(passed))).every(Boolean));
  const passed: (instance: InstanceRecord) => Promise<boolean> = memoized(async (instance: InstanceRecord) => {
    // Yielding first keeps a long chain of dependencies off the call stack.
    await Promise.resolve();
    const clear = (await Promise.all(before(instance).map(passedAll))).every(Boolean);
    if (!selected.has(instance)) return clear;
    try {
      if (!clear || halt.signal.aborted || run.signal.aborted) throw new Interrupted();
      await visit(instance, halt.signal);
      return true;
    } catch (error) {
      if (error instanceof Interrupted) outcome.skipped.push(instance);
      else outcome.failed.set(instance, error);
      if (!keepGoing) stop();
      return false;
    }
  });

  await Promise.all(chosen.map(passed));
  run.signal.removeEventListener("abort", stop);
  if (run.signal.aborted && outcome.skipped.length + outcome.failed.size > 0) throw new Interrupted();
  return outcome;
}

/** As `tryWalk`, but throws every failure at the end. */
export async function walk(run: Run, chosen: Instances, how: Walk, visit: Visit): Promise<void> {
  const { failed } = await tryWalk(run, chosen, how, visit);
  if (failed.size > 0) throw new Failure([...failed.values()].flatMap(problemsOf));
}

function memoized<K, V>(compute: (key: K) => V): (key: K) => V {
  const known = new Map<K, V>();
  return (key) => {
    const value = known.get(key) ?? compute(key);
    known.set(key, value);
    return value;
  };
}
