import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { walk } from "./graph.js";
import type { Run } from "./run.js";
import { selected } from "./selection.js";

/** Runs one operation wherever it is implemented. A resumed execution skips the instances where it has finished. */
export async function executeOperation(run: Run, operation: string, given: unknown, mayOverride = true): Promise<void> {
  const { topology, store, mode } = run.state;
  const kwargs = (given ?? {}) as Properties;
  const finished = store.finishedSteps(run.executionId);
  const due = selected(run).filter(
    (instance) => topology.implements(instance, operation) && !finished.has(`${instance.id} ${operation}`),
  );
  if (due.length === 0 && finished.size === 0) run.warn(`No chosen instance has the operation ${operation}.`);

  for (const instance of mayOverride ? [] : due) {
    const declared = topology.nodeOf(instance).operations[operation]?.inputs ?? {};
    const clash = Object.keys(kwargs).find((name) => name in declared);
    if (clash === undefined) continue;
    throw new KubewrightError({
      code: "bad-parameters",
      message: `operation_kwargs sets "${clash}", which ${operation} of ${instance.node_id} defines.`,
      advice: "Pass allow_kwargs_override=true to replace it.",
    });
  }

  run.progress.expected += due.length;
  const order = run.parameters.run_by_dependency_order === true ? "targets-first" : "any";
  await walk(run, due, { order }, async (instance, halt) => {
    await run.operation(instance, operation, { kwargs, halt });
    if (mode === "durable") store.finishStep(run.executionId, `${instance.id} ${operation}`);
  });
}
