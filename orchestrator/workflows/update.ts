import type { Drift } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import type { Preview } from "../store/resources.js";
import type { InstanceRecord } from "../store/records.js";
import { asDrift, CHECK_DRIFT, checkDrift, recordCheck } from "./checks.js";
import { Failure, problemsOf } from "./failure.js";
import { tryWalk, walk } from "./graph.js";
import { installInstances, isLive, lifecycle, relate, uninstallInstances } from "./lifecycle.js";
import { lossesOfRemoval } from "./losses.js";
import { compare, type Difference, type Revision } from "./revision.js";
import { namesIn, type Run } from "./run.js";
import { DeploymentState } from "./state.js";
import type { Instances, Topology } from "./topology.js";

const UPDATE = ["preupdate", "update", "postupdate", "update_config", "update_apply", "update_postapply"].map(
  lifecycle,
);

/** To an operation, gaining or losing instances of a running deployment is a scale, whatever set it off. */
const AS_SCALE = { workflow: "scale" };

export const NOTHING_TO_CHANGE = "Nothing needs to change on any machine.";

interface Findings extends Difference {
  drift: Map<string, Drift[]>;
  /** What the changes destroy for good. */
  losses: string[];
  /** A `check_drift` that cannot compare some part logs an error, and goes on with the rest. */
  unchecked: string[];
  /** The instances that an update installs. */
  due: Instances;
}

/** Asks every started instance how it differs from the new plan, on a scratch copy of the deployment. */
export async function findChanges(run: Run, next: Revision): Promise<Findings> {
  const { store, deployment, instances, masker } = run.state;
  const difference = compare(deployment, instances, next);
  const copies = structuredClone([...difference.kept, ...difference.added]);
  const state = new DeploymentState(store, { ...deployment, ...next }, copies, "scratch", masker);
  const preview = run.with({ state, workflow: "check_drift" });
  const started = unskipped(run, copies).filter((instance) => instance.state === "started");
  const drift = new Map<string, Drift[]>();

  const { failed } = await tryWalk(preview, started, { order: "any", keepGoing: true }, async (instance, halt) => {
    let found = asDrift(instance.system_properties.configuration_drift?.result);
    if (state.topology.implements(instance, CHECK_DRIFT)) found = await checkDrift(preview, instance, halt);
    else if (difference.changedNodes.has(instance.node_id)) found = [{ changes: ["its definition has changed"] }];
    if (found.length === 0) return;
    if (UPDATE.some((operation) => state.topology.implements(instance, operation))) drift.set(instance.id, found);
    else if (state.topology.implements(instance, CHECK_DRIFT) || hasEffect(state.topology, instance)) {
      difference.warnings.push(`${instance.id} has changed, but has no update operation. It is left as it is.`);
    }
  });
  const failures = started.filter((instance) => failed.has(instance)).map((instance) => failed.get(instance));
  if (failures.length > 0) throw new Failure(failures.flatMap(problemsOf));
  const unchanged = new DeploymentState(store, deployment, structuredClone(instances), "scratch", masker);
  const uninstalled = run.parameters.skip_uninstall === true ? [] : difference.removed;
  const losses = [
    ...(await lossesOfRemoval(run.with({ state: unchanged }), uninstalled)),
    ...lossesIn(started.flatMap(({ id }) => drift.get(id) ?? [])),
  ];
  const due = unskipped(run, [...difference.kept.filter(isUnfinished), ...difference.added]);
  return { ...difference, drift, due, losses: [...new Set(losses)], unchecked: [...preview.errors] };
}

function unskipped({ parameters }: Run, instances: Instances): Instances {
  const skipped = new Set(namesIn(parameters.skip_instances));
  return instances.filter(({ id }) => !skipped.has(id));
}

function lossesIn(drift: Drift[]): string[] {
  return drift.flatMap(({ losses = [] }) => losses);
}

/** A node with nothing to create, configure or start has nothing that could be out of date. */
function hasEffect(topology: Topology, instance: InstanceRecord): boolean {
  return ["create", "configure", "start"].some((name) => topology.implements(instance, lifecycle(name)));
}

export function describeChanges(topology: Topology, findings: Findings): Preview["changes"] {
  const about = (instance: InstanceRecord, drift: Drift): Preview["changes"][number] => ({
    node_id: instance.node_id,
    node_instance_id: instance.id,
    machine: topology.machineOf(instance) ?? undefined,
    ...drift,
  });
  return [
    ...findings.removed.map((instance) => about(instance, { changes: [`uninstall ${instance.node_id}`] })),
    ...findings.kept.flatMap((instance) => findings.drift.get(instance.id)?.map((one) => about(instance, one)) ?? []),
    ...findings.due.map((instance) => about(instance, { changes: [`install ${instance.node_id}`] })),
  ];
}

/** Nothing is stored until the preview has passed, and its losses are agreed to. A failed update leaves its drift for the next one to find. */
export async function update(run: Run, next: Revision): Promise<void> {
  const { state, parameters } = run;
  const findings = await findChanges(run, next);
  for (const warning of findings.warnings) run.warn(warning);
  const isRunning = state.instances.some(isLive);
  const changes = isRunning ? describeChanges(state.topology, findings) : [];
  for (const { node_instance_id = "", changes: lines } of changes) {
    const instance = state.topology.find(node_instance_id);
    for (const message of lines) run.emit({ level: "info", message }, instance && { instance });
  }
  if (changes.length + findings.unchecked.length === 0) run.stage(NOTHING_TO_CHANGE);
  await run.confirm(findings.losses);

  // What leaves is uninstalled under the plan that it was installed with.
  if (findings.removed.length > 0 && parameters.skip_uninstall !== true) {
    await uninstallInstances(run, findings.removed, { ...AS_SCALE, ignoreFailure: parameters.ignore_failure === true });
  }
  await relink(run, next, "unlink");
  const previous = state.deployment;
  for (const [id, drift] of findings.drift)
    recordCheck(run, state.topology.get(id), "configuration_drift", true, drift);
  state.revise(next, [...findings.kept, ...findings.added]);
  if (!isRunning) return;

  await updateDrifted(run, findings);
  if (parameters.skip_install !== true)
    await installInstances(run, unskipped(run, state.instances).filter(isUnfinished), AS_SCALE);
  await relink(run, previous, "establish", findings.kept);
  if (state.instances.every((instance) => instance.state === "started")) state.revise({ pending_scales: [] });
  if (findings.unchecked.length === 0) return;
  // The update may have been what made the rest reachable again.
  const again = await findChanges(run, next);
  const left = [...again.unchecked, ...[...again.drift.values()].flat().flatMap(({ changes }) => changes)];
  if (left.length > 0) throw notCompared("The new inputs are stored, but the update did not reach everything.", left);
}

export function notCompared(summary: string, causes: string[]): KubewrightError {
  const message = [summary, ...causes].join("\n  ");
  return new KubewrightError({ code: "not-compared", message, advice: "Mend what is named, and run this again." });
}

/** Updating an instance can give its dependents drift that the preview could not see, so those are asked again. */
async function updateDrifted(run: Run, { drift }: Findings): Promise<void> {
  const { topology } = run.state;
  const affected = new Set<InstanceRecord>();
  const started = unskipped(run, run.state.instances).filter(({ state }) => state === "started");
  await walk(run, started, { order: "targets-first" }, async (instance, halt) => {
    const follows = topology.linksOf(instance).some(({ targets }) => targets.some((target) => affected.has(target)));
    if (follows || drift.has(instance.id)) affected.add(instance);
    const found = drift.get(instance.id) ?? (follows ? await checkDrift(run, instance, halt) : []);
    if (found.length === 0) return;
    // What is applied to the whole deployment is read anew, and may have changed while the user was being asked.
    const isStale = drift.has(instance.id) && instance.host_id === null && topology.implements(instance, CHECK_DRIFT);
    await run.confirm(lossesIn(isStale ? await checkDrift(run, instance, halt) : found));
    for (const operation of UPDATE) await run.operation(instance, operation, { halt });
    recordCheck(run, instance, "configuration_drift", true, null);
  });
}

/** Runs an operation of the relationships that the current plan has and `other` lacks, between nodes that both have. */
async function relink(run: Run, other: Revision, name: string, among: Instances = run.state.instances): Promise<void> {
  const nodes = new Map(other.plan.nodes.map((node) => [node.id, node]));
  const sources = among.filter(({ state, node_id }) => state === "started" && nodes.has(node_id));
  await walk(run, sources, { order: "any" }, (source, halt) => {
    const shared = nodes.get(source.node_id)?.relationships.map(({ target_id }) => target_id) ?? [];
    return relate(run, source, name, { halt }, ({ node_id }) => nodes.has(node_id) && !shared.includes(node_id));
  });
}

function isUnfinished({ state }: InstanceRecord): boolean {
  return !["started", "stopping", "stopped", "deleting", "deleted"].includes(state);
}
