import type { Problem } from "../../plugin/errors.js";
import type { InstanceRecord } from "../store/records.js";
import { CHECK_STATUS, checkStatus, recordCheck } from "./checks.js";
import { Failure, Interrupted, mayBeIgnored, problemsOf } from "./failure.js";
import { tryWalk, walk, type Outcome } from "./graph.js";
import { isWithin } from "./layout.js";
import { installInstances, isLive, lifecycle, uninstallInstances } from "./lifecycle.js";
import { namesIn, type Run } from "./run.js";
import type { Instances } from "./topology.js";

const GUARD = "cloudify.interfaces.validation.delete";

type Findings = Map<InstanceRecord, Problem[]>;

/** Checks, heals what is unhealthy in dependency order, and reinstalls what that did not mend, if it may. */
export async function heal(run: Run): Promise<void> {
  const { topology } = run.state;
  const [chosen] = namesIn(run.parameters.node_instance_id);
  const root = chosen === undefined ? undefined : (topology.get(chosen).host_id ?? chosen);
  const scope = (root === undefined ? topology.instances : containedIn(run, [topology.get(root)])).filter(isLive);
  if (run.parameters.force_reinstall === true) return reinstall(run, scope, []);

  const unhealthy = await diagnose(run, scope, root !== undefined);
  if (unhealthy.size === 0) return run.stage("Everything is healthy: nothing to heal.");
  const canHeal = (instance: InstanceRecord): boolean => topology.implements(instance, lifecycle("heal"));
  const { failed, skipped } = await healInOrder(run, [...unhealthy.keys()].filter(canHeal));
  const causes = [...failed.values()].flatMap(problemsOf);

  // What cannot heal itself may have been mended by the others.
  const helpless = [...unhealthy.keys()].filter((instance) => !canHeal(instance));
  const remaining = helpless.length < unhealthy.size ? await diagnose(run, helpless, true) : unhealthy;
  if (failed.size === 0 && remaining.size === 0) return;

  if (run.parameters.allow_reinstall === false || ![...failed.values()].every(mayBeIgnored)) {
    for (const instance of skipped) run.warn("Not healed, as something that it depends on is still broken.", instance);
    throw new Failure(causes.length > 0 ? causes : [...remaining].flatMap(([id, found]) => cannotHeal(id, found)));
  }
  const broken = containedIn(run, [...failed.keys(), ...remaining.keys()]);
  await reinstall(run, broken, [...causes, ...[...remaining.values()].flat()]);
  const waiting = skipped.filter((instance) => !broken.includes(instance));
  const rest = await healInOrder(run, waiting);
  if (rest.failed.size > 0) throw new Failure([...rest.failed.values()].flatMap(problemsOf));
}

async function diagnose(run: Run, instances: Instances, suspectUnchecked: boolean): Promise<Findings> {
  const findings: Findings = new Map();
  await walk(run, instances, { order: "any" }, async (instance, halt) => {
    if (run.parameters.check_status === false) findings.set(instance, []);
    else if (run.state.topology.implements(instance, CHECK_STATUS)) {
      const problems = await checkStatus(run, instance, halt);
      if (problems.length > 0) findings.set(instance, problems);
    } else if (suspectUnchecked) findings.set(instance, []);
  });
  return findings;
}

function healInOrder(run: Run, instances: Instances): Promise<Outcome> {
  return tryWalk(run, instances, { order: "targets-first", keepGoing: true }, async (instance, halt) => {
    for (const name of ["preheal", "heal", "postheal"]) await run.operation(instance, lifecycle(name), { halt });
    recordCheck(run, instance, "status", true, null);
  });
}

/** If the reinstall fails too, the user reads first why it was needed. */
async function reinstall(run: Run, instances: Instances, causes: Problem[]): Promise<void> {
  const { topology } = run.state;
  // A node with a guard decides for itself whether it may be deleted.
  const unguarded = instances.filter(
    (instance) => topology.implements(instance, lifecycle("delete")) && !topology.implements(instance, GUARD),
  );
  try {
    await run.confirm(unguarded.map(({ id }) => `This deletes ${id}, with all that it holds, and installs it anew.`));
    run.stage(`Reinstalling ${instances.map(({ id }) => id).join(", ")}.`);
    await uninstallInstances(run, instances, { ignoreFailure: run.parameters.ignore_failure !== false });
    await installInstances(run, instances);
  } catch (error) {
    throw error instanceof Interrupted ? error : new Failure([...causes, ...problemsOf(error)]);
  }
  for (const instance of instances) recordCheck(run, instance, "status", true, null);
}

function containedIn(run: Run, containers: Instances): Instances {
  const ids = new Set(containers.map(({ id }) => id));
  return run.state.instances.filter((instance) => isWithin(instance, ids));
}

function cannotHeal(instance: InstanceRecord, found: Problem[]): Problem[] {
  if (found.length > 0) return found;
  const message = `${instance.id} has no heal operation, and reinstalling is not allowed.`;
  return [{ code: "cannot-heal", message, advice: "Start the heal workflow with allow_reinstall=true." }];
}
