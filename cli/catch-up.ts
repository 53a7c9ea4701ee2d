/** Rebuilds a deployment from its cluster, in a home that is empty or out of date. No machine is changed. */
import { existsSync } from "node:fs";
import type { FoundCluster } from "../plugin/adopt/location.js";
import type { Properties } from "../plugin/context.js";
import { KubewrightError } from "../plugin/errors.js";
import { argumentsOf, forEachCall } from "../orchestrator/dsl/calls.js";
import { isMapping, mapValues } from "../orchestrator/dsl/values.js";
import { mapLocalFiles } from "../orchestrator/workflows/local-files.js";
import { readPools, withMembers } from "./apply-pools.js";
import type { Goal } from "./apply-goal.js";
import { succeeded } from "./follow.js";
import { storeDeployment } from "./install.js";
import { recordOf } from "./machines.js";
import { trustedInputs } from "./saved-inputs.js";
import type { Session } from "./session.js";

export function needsCatchUp({ manager }: Session, { id, existing }: Goal, cluster: FoundCluster): boolean {
  if (!existing || cluster.state === "outdated") return true;
  // A scale that was killed may have left instances that stand for no machine.
  const hosts = manager.deployments.instances(id).filter((instance) => instance.id === instance.host_id);
  return existing.was_installed === true && hosts.length !== cluster.members.length;
}

export async function catchUp(session: Session, goal: Goal, cluster: FoundCluster): Promise<void> {
  const { deployments, executions } = session.manager;
  const { id, file, existing } = goal;
  session.say(`Reading the state of ${id} from its machines`);
  const inputs = appliedInputs(session, goal, cluster);
  const undo = await storeDeployment(session, { id, file, existing, inputs }, "recount");
  try {
    const execution = await executions.wait((await executions.start(id, "adopt")).id);
    if (!succeeded(execution)) {
      throw new KubewrightError(execution.problems[0] ?? { code: "cannot-adopt", message: "Interrupted." });
    }
  } catch (error) {
    undo();
    throw error;
  }
  const { machines, networkApplied, dnsHeldBack } = recordOf(deployments.instances(id));
  const unfinished = Object.entries(machines).flatMap(([hostId, { joined }]) => (joined ? [] : hostId));
  // A machine that has not joined may be of a later scale. The first install ends by releasing cluster DNS.
  if (existing?.was_installed || (networkApplied && !dnsHeldBack)) deployments.markInstalled(id, unfinished);
}

/**
 * The inputs that the cluster runs with, so that a `scale` or `heal` from this home applies nothing that was only
 * planned. Where those are not trusted, or name a file or a secret that is not here, and for the way to log in, the
 * goal's inputs serve. A plan compares the goal with the machines, so it finds a change in those all the same.
 */
export function appliedInputs(session: Session, goal: Goal, cluster: FoundCluster): Properties {
  const isHere = availability(session);
  const own = goal.existing?.was_installed ? goal.existing.inputs : {};
  const saved = cluster.inputs === undefined ? own : trustedInputs(cluster.inputs, [goal.inputs, own], goal.blueprint);
  const hostInputs = readPools(goal.inputs, goal.blueprint).map(({ input }) => input.split(".")[0]);
  const settings = Object.entries({ ...saved, ...cluster.frozen, kubernetes_version: cluster.version }).filter(
    ([name, value]) => goal.names.includes(name) && !["ssh", ...hostInputs].includes(name) && isHere({ [name]: value }),
  );
  const earlier = withoutMissing(saved, isHere) as Properties;
  // A pool that is only planned is left for the update to install.
  const pools = Object.entries(isMapping(goal.inputs.worker_pools) ? goal.inputs.worker_pools : {})
    .filter(([name]) => cluster.members.some(({ pool }) => pool === name))
    .map(([name, pool]) => {
      const before = (saved.worker_pools as Properties | undefined)?.[name];
      return [name, isMapping(before) && isHere(before) ? { ...before, hosts: (pool as Properties).hosts } : pool];
    });
  const inputs = {
    ...goal.inputs,
    ...Object.fromEntries(settings),
    worker_pools: Object.fromEntries(pools) as Properties,
  };
  const countOf = (name: string): number => cluster.members.filter(({ pool }) => pool === name).length;
  return withMembers(inputs, goal.blueprint, cluster.members, earlier, countOf);
}

/** Whether all the files and secrets that a value names can be read here. */
function availability({ manager }: Session): (value: unknown) => boolean {
  return (value) => {
    let isHere = true;
    mapLocalFiles(value, (path) => ((isHere &&= existsSync(path)), path));
    forEachCall(value, (call) => {
      if (call.name === "get_secret") isHere &&= manager.secrets.has(String(argumentsOf(call)[0]));
    });
    return isHere;
  };
}

/** A dropped host keeps its own user or port, and falls back on `ssh` for a key file that is not here. */
function withoutMissing(value: unknown, isHere: (value: unknown) => boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutMissing(item, isHere));
  if (!isMapping(value)) return value;
  const usable = Object.entries(value).filter(
    ([key, item]) =>
      (typeof item === "object" && !(isMapping(item) && "get_secret" in item)) || isHere({ [key]: item }),
  );
  return mapValues(Object.fromEntries(usable), (item) => withoutMissing(item, isHere));
}
