/** Compares a cluster with its inputs, and lists the workflows that close the gap, in a safe order. */
import type { FoundCluster, LocatedMember, Location } from "../plugin/adopt/location.js";
import type { Properties } from "../plugin/context.js";
import type { StatusReport } from "../plugin/report.js";
import { kubernetesVersion } from "../plugin/settings/values.js";
import { checkSkew } from "../plugin/upkeep/skew.js";
import { parseSettings } from "../plugin/settings/parse.js";
import * as z from "zod";
import type { Preview } from "../orchestrator/store/resources.js";
import { isLive } from "../orchestrator/workflows/lifecycle.js";
import { readGoal, type Goal } from "./apply-goal.js";
import { changesOfPools, readPools, withMembers, type PoolChange } from "./apply-pools.js";
import { catchUp, needsCatchUp } from "./catch-up.js";
import { drainFlags } from "./follow.js";
import { recordOf } from "./machines.js";
import type { Session } from "./session.js";

export type Step =
  | { workflow: "install" }
  /** `inputs` are all of them. `skip` are the instances that a later step removes. */
  | { workflow: "update"; inputs: Properties; skip: string[]; purpose: string }
  /** Changes only what the home stores. */
  | { workflow: "store"; inputs: Properties }
  | { workflow: "scale"; pool: string; from: number; to: number; machines: string[]; parameters: Properties }
  | { workflow: "upgrade"; from: string; to: string; inputs: Properties };

export interface ApplyPlan extends Preview {
  goal: Goal;
  steps: Step[];
  /** The rest can be compared only once these steps have run. */
  isPartial: boolean;
}

const NOTHING = { changes: [], losses: [], unchecked: [], warnings: [], changed_inputs: [], blueprint_edits: [] };

export function differs({ steps }: ApplyPlan): boolean {
  return steps.some(({ workflow }) => workflow !== "store");
}

export async function makePlan(session: Session): Promise<ApplyPlan> {
  let goal = readGoal(session);
  const draft = { blueprintFile: goal.file, inputs: goal.inputs };
  const cluster = (await session.manager.inspect(goal.id, "kubeadm.locate", {}, { draft })) as Location;
  if (cluster.state === "absent") return planInstall(session, goal);
  if (needsCatchUp(session, goal, cluster)) {
    await catchUp(session, goal, cluster);
    goal = readGoal(session);
  }
  // These two defaults move with kubewright's releases, and must not take a running cluster along.
  const { kubernetes_version: asked, network } = goal.inputs;
  const pinned = { kubernetes_version: asked ?? cluster.version, network: network ?? cluster.frozen.network };
  goal = { ...goal, inputs: { ...goal.inputs, ...pinned } };
  if (goal.existing?.was_installed) return planChanges(session, goal, cluster, asked !== undefined && asked !== null);
  return finishInstall({ ...goal, inputs: { ...goal.inputs, kubernetes_version: cluster.version } });
}

async function planInstall({ manager }: Session, goal: Goal): Promise<ApplyPlan> {
  const { id, existing, file, inputs } = goal;
  if (existing && manager.deployments.instances(id).some(isLive)) return finishInstall(goal);
  // A deployment that was created and never installed must not lend its inputs.
  const preview = await manager.plan({ deploymentId: id, blueprintFile: file, inputs: whole(goal, inputs) });
  return { ...preview, goal, steps: [{ workflow: "install" }], isPartial: false };
}

function finishInstall(goal: Goal): ApplyPlan {
  const changes = [{ node_id: "cluster", changes: ["finish the install"] }];
  return { ...NOTHING, kind: "install", changes, goal, steps: [{ workflow: "install" }], isPartial: true };
}

/** An update keeps each stored input that it is not given, and takes null for the default. */
export function whole({ names }: Goal, inputs: Properties): Properties {
  return { ...Object.fromEntries(names.map((name) => [name, null])), ...inputs };
}

async function planChanges(
  session: Session,
  goal: Goal,
  cluster: FoundCluster,
  namesVersion: boolean,
): Promise<ApplyPlan> {
  const { manager } = session;
  const { id, blueprint, file } = goal;
  const { kubernetes_version: version } = parseSettings(
    z.object({ kubernetes_version: kubernetesVersion }),
    goal.inputs,
  );
  checkSkew(cluster.version, version);
  const stored = manager.deployments.get(id);
  const running = { ...goal.inputs, kubernetes_version: cluster.version };
  const inputsWith = (members: LocatedMember[], countOf: (pool: string) => number): Properties =>
    withMembers(running, blueprint, members, stored.inputs, countOf);
  const sizeOf = (pool: string, members = cluster.members): number =>
    members.filter((each) => each.pool === pool).length;
  const draft = { blueprintFile: file, inputs: inputsWith(cluster.members, sizeOf) };

  const wanted = readPools(goal.inputs, blueprint);
  let pools = changesOfPools(wanted, cluster, new Set(), id);
  const down = new Set<string>();
  if (pools.some(({ leaving }) => leaving.length > 0)) {
    const { machines } = (await manager.inspect(id, "kubeadm.status", {}, { draft })) as StatusReport;
    for (const { address, state } of machines) if (state === "blocked") down.add(address);
    for (const { address, joined } of cluster.members) if (!joined) down.add(address);
    pools = changesOfPools(wanted, cluster, down, id);
  }
  const scaling = new Scaling(session, id, pools);
  // A dead machine would stop an update, an upgrade and a new master, so it goes before them.
  const first = pools.flatMap((pool) => scaling.remove(pool, (member) => down.has(member.address)));
  const leaving = pools.flatMap((pool) => pool.leaving);
  const remaining = cluster.members.filter((member) => !(leaving.includes(member) && down.has(member.address)));

  const isBehind = cluster.members.some((member) => member.version && member.version.replace(/^v/, "") !== version);
  const isHalfway =
    (namesVersion && isBehind && version === cluster.version) ||
    cluster.members.some(({ unfinished }) => unfinished === "upgrade");
  const upgrades = version !== cluster.version || isHalfway;
  // Machines cannot be compared with a bundle of another version, nor while they are between two versions.
  const upgradesFirst = isHalfway || (upgrades && Boolean(goal.inputs.bundle_file));
  const source = {
    kubernetes_version: version,
    install_from: goal.inputs.install_from,
    bundle_file: goal.inputs.bundle_file,
  };
  const upgrade: Step = { workflow: "upgrade", from: cluster.version, to: version, inputs: source };

  let preview: Preview = { ...NOTHING, kind: "update" };
  let steps: Step[];
  if (upgradesFirst) steps = [...first, upgrade];
  else {
    const isStored = (pool: PoolChange): boolean => pool.name in stored.scaling_groups;
    const grownSize = (members: LocatedMember[]) => (name: string) =>
      sizeOf(name, members) + (pools.find((pool) => pool.name === name)?.joining.length ?? 0);
    const inKeptPools = cluster.members.filter((member) => wanted.some(({ name }) => name === member.pool));
    const dropped = Object.keys(stored.scaling_groups).filter((group) => !wanted.some(({ name }) => name === group));
    const previewed = inputsWith(inKeptPools, grownSize(inKeptPools));
    const skip = scaling.instancesOn(leaving);
    preview = await manager.plan({
      deploymentId: id,
      blueprintFile: file,
      inputs: whole(goal, previewed),
      skipInstances: skip,
      scaleOut: Object.fromEntries(pools.filter(isStored).map(({ name, joining }) => [name, joining.length])),
    });
    const joining = new Set(pools.flatMap((pool) => pool.joining));
    const droppedNodes = dropped.flatMap((pool) => [`${pool}_host`, `${pool}_worker`, `${pool}_ingress`]);
    const needsUpdate = preview.changes.some(
      ({ machine = "", node_id }) => !joining.has(machine) && !droppedNodes.includes(node_id),
    );
    const between = inputsWith(remaining, grownSize(remaining));
    // The pools that go stay until the new machines have joined, so that their pods have somewhere to run.
    steps = [
      ...first,
      needsUpdate
        ? { workflow: "update", inputs: between, skip, purpose: "Update what differs, and install what is new." }
        : { workflow: "store", inputs: between },
      ...pools.flatMap((pool) => scaling.add(pool, pool.joining, !isStored(pool))),
      ...pools
        .toReversed()
        .flatMap((pool) => (pool.isRemoved ? [] : scaling.remove(pool, (member) => !down.has(member.address)))),
      dropped.length > 0
        ? { workflow: "update", inputs: running, skip: [], purpose: `Remove the pool ${dropped.join(", ")}.` }
        : { workflow: "store", inputs: running },
      ...pools.flatMap((pool) => scaling.add(pool, pool.moving)),
      ...(upgrades ? [upgrade] : []),
    ];
  }

  // The upgrade's own checks need every machine, so with a dead one they run only once that has gone.
  const checksUpgrade = upgrades && first.length === 0;
  if (checksUpgrade) await manager.inspect(id, "kubeadm.upgrade", { version, plan: true }, { draft });
  const losses = [...preview.losses];
  for (const step of steps) {
    if (step.workflow === "scale" && step.to < step.from) {
      const parameters = { ...step.parameters, count: sizeOf(step.pool) - step.machines.length };
      losses.push(...(await manager.executions.losses(id, "scale", parameters, draft)));
    }
  }
  if (checksUpgrade)
    losses.push(...(await manager.executions.losses(id, "upgrade", { version, ...drainFlags(session) }, draft)));
  return { ...preview, losses: [...new Set(losses)], goal, steps, isPartial: upgradesFirst };
}

/** Makes the steps of `scale`, each from the size that the steps before it leave. */
class Scaling {
  readonly #sizes: Map<string, number>;
  readonly #instances;
  readonly #hosts: Map<string, string>;

  constructor(
    private readonly session: Session,
    id: string,
    pools: PoolChange[],
  ) {
    this.#sizes = new Map(pools.map(({ name, members }) => [name, members.length]));
    this.#instances = session.manager.deployments.instances(id);
    const machines = Object.entries(recordOf(this.#instances).machines);
    this.#hosts = new Map(machines.map(([hostId, { address }]) => [address, hostId]));
  }

  instancesOn(members: LocatedMember[]): string[] {
    const hosts = members.map(({ address }) => this.#hosts.get(address));
    return this.#instances.filter(({ host_id }) => host_id !== null && hosts.includes(host_id)).map(({ id }) => id);
  }

  /** The update installs a new pool with its machines, so that needs no step. */
  add({ name }: PoolChange, machines: string[], isNewPool = false): Step[] {
    const steps = this.#step(name, machines, machines.length, {});
    return isNewPool ? [] : steps;
  }

  remove({ name, leaving }: PoolChange, test: (member: LocatedMember) => boolean): Step[] {
    const machines = leaving.filter(test).map(({ address }) => address);
    const include_instances = machines.map((address) => this.#hosts.get(address));
    return this.#step(name, machines, -machines.length, { include_instances, ...drainFlags(this.session) });
  }

  #step(pool: string, machines: string[], delta: number, more: Properties): Step[] {
    const from = this.#sizes.get(pool) ?? 0;
    const to = from + delta;
    this.#sizes.set(pool, to);
    const parameters = { scalable_entity_name: pool, count: to, ...more };
    return delta === 0 ? [] : [{ workflow: "scale", pool, from, to, machines, parameters }];
  }
}
