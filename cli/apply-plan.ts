/** Compares a cluster with its inputs, and lists the workflows that close the gap, in a safe order. */
import type { FoundCluster, LocatedMember, Location } from "../plugin/adopt/location.js";
import type { Properties } from "../plugin/context.js";
import { KubewrightError } from "../plugin/errors.js";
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
  const onLog = (level: string, message: string) => void (level === "warning" && session.warn(message));
  const cluster = (await session.manager.inspect(goal.id, "kubeadm.locate", {}, { draft, onLog })) as Location;
  if (cluster.state === "absent") return planInstall(session, goal);
  checkKeptSettings(goal, cluster);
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

/** An adopted cluster need not have our defaults, but it must have what the file or a pair names. */
function checkKeptSettings({ given }: Goal, { kept, frozen }: FoundCluster): void {
  const named = kept.filter((key) => given[key] !== undefined && given[key] !== null);
  if (named.length === 0) return;
  throw new KubewrightError({
    code: "frozen-setting",
    message: named.map((key) => `${key} cannot change on an adopted cluster: it has "${frozen[key]}".`).join("\n"),
    advice: "Put that in the inputs, or leave the input out. No machine was changed.",
    input: named[0],
  });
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

/** A running cluster, what is asked of it, and the inputs that describe it in between. */
interface Comparison {
  goal: Goal;
  cluster: FoundCluster;
  pools: PoolChange[];
  scaling: Scaling;
  /** Members that leave and are down. They would stop an update, an upgrade and a new master, so they go first. */
  dead: LocatedMember[];
  /** The goal's inputs at the running version, for a cluster that has these members. */
  inputsWith(members: LocatedMember[], countOf?: (pool: string) => number): Properties;
}

const sizeOf = (pool: string, members: LocatedMember[]): number => members.filter((each) => each.pool === pool).length;

async function compare(session: Session, goal: Goal, cluster: FoundCluster): Promise<Comparison> {
  const { id, blueprint, file, existing } = goal;
  const running = { ...goal.inputs, kubernetes_version: cluster.version };
  const inputsWith: Comparison["inputsWith"] = (members, countOf = (pool) => sizeOf(pool, members)) =>
    withMembers(running, blueprint, members, existing!.inputs, countOf);
  const wanted = readPools(goal.inputs, blueprint);
  const down = new Set(cluster.members.flatMap(({ address, joined }) => (joined ? [] : address)));
  if (changesOfPools(wanted, cluster, down, id).some(({ leaving }) => leaving.length > 0)) {
    const draft = { blueprintFile: file, inputs: inputsWith(cluster.members) };
    const { machines } = (await session.manager.inspect(id, "kubeadm.status", {}, { draft })) as StatusReport;
    for (const { address, state } of machines) if (state === "blocked") down.add(address);
  }
  const pools = changesOfPools(wanted, cluster, down, id);
  const dead = pools.flatMap(({ leaving }) => leaving.filter(({ address }) => down.has(address)));
  return { goal, cluster, pools, scaling: new Scaling(session, id, pools), dead, inputsWith };
}

/** `namesVersion`: only a version that the inputs name finishes an upgrade that was stopped on purpose. */
function upgradeFor({ inputs }: Goal, { version: from, members }: FoundCluster, namesVersion: boolean) {
  const { kubernetes_version: to } = parseSettings(z.object({ kubernetes_version: kubernetesVersion }), inputs);
  checkSkew(from, to);
  const hasLaggards = members.some(({ version = to }) => version !== to);
  const isHalfway =
    (namesVersion && hasLaggards && from === to) || members.some((each) => each.unfinished === "upgrade");
  if (from === to && !isHalfway) return undefined;
  const { install_from, bundle_file } = inputs;
  const step: Step = { workflow: "upgrade", from, to, inputs: { kubernetes_version: to, install_from, bundle_file } };
  // Machines cannot be compared while they are between two versions, nor with the bundle of another version.
  return { step, version: to, goesFirst: isHalfway || Boolean(bundle_file) };
}

async function planChanges(
  session: Session,
  goal: Goal,
  cluster: FoundCluster,
  namesVersion: boolean,
): Promise<ApplyPlan> {
  const { manager } = session;
  const upgrade = upgradeFor(goal, cluster, namesVersion);
  const comparison = await compare(session, goal, cluster);
  const { pools, scaling, dead } = comparison;
  const removals = pools.flatMap((pool) => scaling.remove(pool, (member) => dead.includes(member)));
  const { preview, steps: middle } = upgrade?.goesFirst
    ? { preview: { ...NOTHING, kind: "update" as const }, steps: [] }
    : await planUpdateAndScale(session, comparison);
  const steps = [...removals, ...middle, ...(upgrade ? [upgrade.step] : [])];

  const draft = { blueprintFile: goal.file, inputs: comparison.inputsWith(cluster.members) };
  const losses: string[] = [...preview.losses];
  for (const step of steps) {
    if (step.workflow !== "scale" || step.to > step.from) continue;
    const count = sizeOf(step.pool, cluster.members) - step.machines.length;
    losses.push(...(await manager.executions.losses(goal.id, "scale", { ...step.parameters, count }, draft)));
  }
  // The upgrade's checks need every machine, so with a dead one they run only once that has gone.
  if (upgrade && dead.length === 0) {
    const parameters = { version: upgrade.version, ...drainFlags(session) };
    await manager.inspect(goal.id, "kubeadm.upgrade", { ...parameters, plan: true }, { draft });
    losses.push(...(await manager.executions.losses(goal.id, "upgrade", parameters, draft)));
  }
  return { ...preview, losses: [...new Set(losses)], goal, steps, isPartial: upgrade?.goesFirst ?? false };
}

/** Machines and pools that go stay until the new ones have joined, so that their pods have somewhere to run. */
async function planUpdateAndScale(
  { manager }: Session,
  comparison: Comparison,
): Promise<{ preview: Preview; steps: Step[] }> {
  const { goal, cluster, pools, scaling, dead } = comparison;
  const groups = Object.keys(goal.existing!.scaling_groups);
  const kept = pools.filter(({ isRemoved }) => !isRemoved);
  const dropped = groups.filter((group) => !kept.some(({ name }) => name === group));
  const joiningIn = (name: string): string[] => pools.find((pool) => pool.name === name)?.joining ?? [];
  const skip = scaling.instancesOn(pools.flatMap(({ leaving }) => leaving));

  const inKeptPools = cluster.members.filter(({ pool }) => !dropped.includes(pool));
  const previewed = comparison.inputsWith(inKeptPools, (name) => sizeOf(name, inKeptPools) + joiningIn(name).length);
  const preview = await manager.plan({
    deploymentId: goal.id,
    blueprintFile: goal.file,
    inputs: whole(goal, previewed),
    skipInstances: skip,
    scaleOut: Object.fromEntries(groups.map((name) => [name, joiningIn(name).length])),
  });

  // An update installs a new pool with its machines, and leaves the count of any other to `scale`.
  const alive = cluster.members.filter((member) => !dead.includes(member));
  const between = comparison.inputsWith(alive, (name) =>
    groups.includes(name) ? sizeOf(name, alive) : joiningIn(name).length,
  );
  const droppedLater = dropped.filter((name) => sizeOf(name, alive) > 0);
  const nodesDroppedLater = droppedLater.flatMap((name) => [`${name}_host`, `${name}_worker`, `${name}_ingress`]);
  const joining = pools.flatMap((pool) => pool.joining);
  const needsUpdate = preview.changes.some(
    ({ machine = "", node_id }) => !joining.includes(machine) && !nodesDroppedLater.includes(node_id),
  );
  const store = (inputs: Properties, purpose: string | false, skip: string[] = []): Step =>
    purpose ? { workflow: "update", inputs, skip, purpose } : { workflow: "store", inputs };
  const steps = [
    store(between, needsUpdate && "Update what differs, and install what is new.", skip),
    ...kept.flatMap((pool) => scaling.add(pool, pool.joining, !groups.includes(pool.name))),
    ...kept.toReversed().flatMap((pool) => scaling.remove(pool, (member) => !dead.includes(member))),
    store(
      { ...goal.inputs, kubernetes_version: cluster.version },
      droppedLater.length > 0 && `Remove the pool ${droppedLater.join(", ")}.`,
    ),
    ...kept.flatMap((pool) => scaling.add(pool, pool.moving)),
  ];
  // The blueprint is rendered from the inputs, so what differs in it is no edit of the user's.
  return { preview: { ...preview, blueprint_edits: [] }, steps };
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
