import { isDeepStrictEqual } from "node:util";
import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { LIMITS } from "../dsl/limits.js";
import type { PendingScale } from "../store/records.js";
import { Failure, Interrupted, problemsOf } from "./failure.js";
import { countOf, isWithin, Layout, pathOf, unitsOf } from "./layout.js";
import { installInstances, uninstallInstances } from "./lifecycle.js";
import { namesIn, type Run } from "./run.js";
import type { DeploymentState } from "./state.js";
import type { Instances } from "./topology.js";

export interface ScalePlan extends PendingScale {
  /** Instances to store first. `instances` also names those that an interrupted scale left unfinished. */
  created: Instances;
}

/** Decides what a scale adds or removes, and checks its limits. A repeat of an unfinished scale only finishes that. */
export function planScale(state: DeploymentState, parameters: Properties): ScalePlan {
  const layout = new Layout(state.deployment.plan);
  const entity = entityOf(state, layout, parameters);
  const current = countOf(entity, state.instances);
  const include = namesIn(parameters.include_instances);
  const isAbsolute = typeof parameters.count === "number";
  const delta = isAbsolute ? Number(parameters.count) - current : Number(parameters.delta ?? 1);

  const pending = pendingOf(state, entity);
  const repeats = !isAbsolute && delta === pending?.delta && isDeepStrictEqual(include, pending.include);
  if (pending && (repeats || (isAbsolute && delta === 0 && pending.delta > 0))) return { ...pending, created: [] };

  const { min_instances: min = 0, max_instances: max = -1 } = layout.limitsOf(entity) ?? {};
  const total = current + delta;
  if ((delta < 0 && total < Math.max(min, 0)) || (delta > 0 && max >= 0 && total > max)) {
    const limit = delta < 0 ? `at least ${min}` : `at most ${max}`;
    const message = `${entity} has ${current} and cannot go to ${total}: it must have ${limit}.`;
    throw new KubewrightError({ code: "scale-limit", message, advice: "Choose a count within the limits." });
  }
  if (delta < 0) {
    const instances = chooseLeaving(state, entity, -delta, include, namesIn(parameters.exclude_instances));
    return { entity, delta, include, instances, created: [] };
  }
  if (include.length + namesIn(parameters.exclude_instances).length > 0) {
    refuse("Instances can be included or excluded only when scaling in.", "Leave them out, or give a negative delta.");
  }
  checkInstanceLimit(state, layout, entity, delta);
  const created = layout.grow(state.deployment.id, state.instances, entity, delta);
  const unfinished = pending && pending.delta > 0 && delta > 0 ? pending.instances : [];
  return { entity, delta, include, instances: [...unfinished, ...created.map(({ id }) => id)], created };
}

/** Before any instance is made, since making a million takes minutes. */
function checkInstanceLimit({ deployment, instances }: DeploymentState, layout: Layout, entity: string, delta: number) {
  const total = instances.length + delta * layout.grow(deployment.id, instances, entity, 1).length;
  if (delta <= LIMITS.scaleStep && total <= LIMITS.instances) return;
  throw new KubewrightError({
    code: "scale-limit",
    message: `${entity} cannot grow by ${delta}: one scale adds at most ${LIMITS.scaleStep}, and a deployment has at most ${LIMITS.instances} instances.`,
    advice: "Choose a smaller count. Nothing was changed.",
  });
}

export async function scale(run: Run): Promise<void> {
  const { store, mode } = run.state;
  const entity = entityOf(run.state, new Layout(run.state.deployment.plan), run.parameters);
  const wasBegun = store.finishedSteps(run.executionId).has("planned");
  if (wasBegun && !pendingOf(run.state, entity)) return run.stage("This scale has been finished already.");
  const { created, ...plan } = planScale(run.state, run.parameters);
  if (plan.instances.length === 0) return run.stage(`${plan.entity} has that many already: nothing to do.`);

  if (mode === "durable") store.finishStep(run.executionId, "planned");
  run.state.revise({ pending_scales: [...othersThan(run, entity), plan] }, [...run.state.instances, ...created]);
  const ids = new Set(plan.instances);
  const instances = run.state.instances.filter(({ id }) => ids.has(id));
  run.stage(`Scaling ${plan.entity} ${plan.delta > 0 ? "out" : "in"} by ${Math.abs(plan.delta)}.`);
  await (plan.delta > 0 ? scaleOut(run, entity, instances) : scaleIn(run, entity, instances));
}

async function scaleOut(run: Run, entity: string, added: Instances): Promise<void> {
  try {
    await installInstances(run, added);
  } catch (error) {
    if (error instanceof Interrupted || run.parameters.rollback_if_failed === false) throw error;
    run.stage("Rolling back: removing the new instances.");
    try {
      await uninstallInstances(run, added, { keepGoing: true, ignoreFailure: run.parameters.ignore_failure === true });
    } catch (second) {
      run.warn("The rollback did not finish, so the new instances stay. Scale in to remove them, or repeat the scale.");
      throw new Failure([...problemsOf(error), ...problemsOf(second)]);
    }
    if (run.state.mode === "durable") run.state.store.forgetSteps(run.executionId);
    drop(run, added, othersThan(run, entity));
    throw error;
  }
  run.state.revise({ pending_scales: othersThan(run, entity) });
}

async function scaleIn(run: Run, entity: string, leaving: Instances): Promise<void> {
  const wereStarted = leaving.filter(({ state }) => state === "started");
  try {
    await uninstallInstances(run, leaving, { keepGoing: true, ignoreFailure: run.parameters.ignore_failure === true });
  } catch (error) {
    if (error instanceof Interrupted) throw error;
    // An instance that refused to stop is still in service.
    for (const instance of wereStarted) if (instance.state === "stopping") run.state.setState(instance, "started");
    const unitOf = (instance: Instances[number]): unknown => pathOf(instance).find(({ name }) => name === entity)?.id;
    const kept = new Set(leaving.filter(({ state }) => state !== "deleted").map(unitOf));
    const gone = leaving.filter((instance) => !kept.has(unitOf(instance)));
    drop(run, gone, run.state.deployment.pending_scales);
    throw error;
  }
  drop(run, leaving, othersThan(run, entity));
}

function drop(run: Run, instances: Instances, pending_scales: PendingScale[] | undefined): void {
  const gone = new Set(instances);
  const rest = run.state.instances.filter((instance) => !gone.has(instance));
  run.state.revise({ pending_scales }, rest);
}

function pendingOf({ deployment }: DeploymentState, entity: string): PendingScale | undefined {
  return deployment.pending_scales?.find((pending) => pending.entity === entity);
}

function othersThan(run: Run, entity: string): PendingScale[] {
  return run.state.deployment.pending_scales?.filter((pending) => pending.entity !== entity) ?? [];
}

function entityOf({ deployment: { plan } }: DeploymentState, layout: Layout, parameters: Properties): string {
  const name = String(parameters.scalable_entity_name);
  if (!layout.entities.includes(name)) {
    const groups = Object.keys(plan.scaling_groups).join(", ") || "none";
    refuse(`There is no scaling group or node named "${name}".`, `The scaling groups are: ${groups}.`);
  }
  const host = plan.nodes.find(({ id }) => id === name)?.host_id;
  return parameters.scale_compute === true && host ? host : name;
}

/** The included first, then whatever is not fully started, then the newest. An id stands for the unit that holds it. */
function chooseLeaving(state: DeploymentState, entity: string, count: number, include: string[], exclude: string[]) {
  const unitFor = (id: string): string => {
    const path = state.instances.map(pathOf).find((units) => units.some((unit) => unit.id === id));
    const unit = path?.find(({ name }) => name === entity);
    return (
      unit?.id ?? refuse(`${id} is not part of ${entity}.`, "`kubewright node-instances list` shows the instances.")
    );
  };
  const included = include.map(unitFor);
  const excluded = new Set(exclude.map(unitFor));
  if (included.some((id) => excluded.has(id))) refuse("An instance is both included and excluded.", "Name it once.");
  const unfinished = state.instances.filter((instance) => instance.state !== "started");
  const unsettled = unfinished.flatMap((instance) => pathOf(instance).map(({ id }) => id));

  const leaving = new Set<string>();
  for (const units of unitsOf(entity, state.instances).values()) {
    const order = new Set([...included, ...unsettled.reverse(), ...[...units].reverse()]);
    const candidates = [...order].filter((id) => units.has(id) && !excluded.has(id));
    if (candidates.length < count) refuse(`Too many of ${entity} are excluded to remove ${count}.`, "Exclude fewer.");
    for (const id of candidates.slice(0, count)) leaving.add(id);
  }
  return state.instances.filter((instance) => isWithin(instance, leaving)).map(({ id }) => id);
}

function refuse(message: string, advice: string): never {
  throw new KubewrightError({ code: "bad-parameters", message, advice });
}
