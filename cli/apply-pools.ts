/** Decides which machines join and leave each pool, and writes the inputs for the states in between. It has no effects. */
import type { FoundCluster, LocatedMember } from "../plugin/adopt/location.js";
import { poolsIn } from "../plugin/blueprint/for-inputs.js";
import type { Properties } from "../plugin/context.js";
import { KubewrightError } from "../plugin/errors.js";
import { valueAt } from "../plugin/settings/kubeadm-documents.js";
import { machineEntries } from "../plugin/settings/machine.js";
import { isMapping } from "../orchestrator/dsl/values.js";

export interface Pool {
  name: string;
  /** The input that lists its hosts, such as worker_pools.db.hosts. */
  input: string;
  /** Each host's entry as it was written, by address. */
  entries: Map<string, unknown>;
  count: number;
  hasCount: boolean;
}

export interface PoolChange {
  name: string;
  /** The inputs no longer have this pool. */
  isRemoved: boolean;
  members: LocatedMember[];
  leaving: LocatedMember[];
  /** Spares that join, by address. */
  joining: string[];
  /** Machines that join once they have left another pool. */
  moving: string[];
}

const countInput = (hostsInput: string): string => hostsInput.replace(/hosts$/, "count");

export function withValue(inputs: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  const table = isMapping(inputs) ? inputs : {};
  return { ...table, [key]: withValue(table[key], rest, value) };
}

export function withCount(inputs: Properties, { input }: Pick<Pool, "input">, count: number): Properties {
  return withValue(inputs, countInput(input).split("."), count) as Properties;
}

export function countIn(inputs: Properties, { input }: Pick<Pool, "input">): unknown {
  return valueAt(inputs, countInput(input)) ?? undefined;
}

export function readPools(inputs: Properties, blueprint: string): Pool[] {
  return poolsIn(inputs, blueprint).map(({ name, input, machines, count }) => {
    const written = machineEntries(valueAt(inputs, input));
    const entries = new Map(machines.map(({ address }, index) => [address, written[index]]));
    return { name, input, entries, count, hasCount: countIn(inputs, { input }) !== undefined };
  });
}

/** Masters come first. `down` are the addresses of the members that do not work, which are the first to leave. */
export function changesOfPools(pools: Pool[], cluster: FoundCluster, down: Set<string>, id: string): PoolChange[] {
  checkPools(pools, cluster, id);
  const names = new Set([...pools.map(({ name }) => name), ...cluster.members.map(({ pool }) => pool)]);
  const taken = new Set(cluster.members.map(({ address }) => address));
  return [...names].map((name) => {
    const pool = pools.find((each) => each.name === name);
    const members = cluster.members.filter((member) => member.pool === name);
    const listed = usableIn(pool, cluster);
    const staying = listed
      .flatMap((address) => members.find((member) => member.address === address) ?? [])
      .sort((a, b) => Number(down.has(a.address)) - Number(down.has(b.address)))
      .slice(0, pool?.count);
    const vacancies = (pool?.count ?? 0) - staying.length;
    const joining = listed.filter((address) => !taken.has(address)).slice(0, vacancies);
    const moving = listed.filter((address) => taken.has(address) && !members.some((each) => each.address === address));
    const leaving = members.filter((member) => !staying.includes(member));
    return { name, isRemoved: !pool, members, leaving, joining, moving: moving.slice(0, vacancies - joining.length) };
  });
}

function usableIn(pool: Pool | undefined, { replaced }: FoundCluster): string[] {
  return [...(pool?.entries.keys() ?? [])].filter((address) => !replaced.some((each) => each.address === address));
}

/** Refuses, in one report, each pool that cannot be made what the inputs say. */
function checkPools(pools: Pool[], cluster: FoundCluster, id: string): void {
  const listedIn = (address: string): string[] =>
    pools.filter(({ entries }) => entries.has(address)).map(({ input }) => input);
  const twice = pools.flatMap(({ entries }) => [...entries.keys()]).find((address) => listedIn(address).length > 1);
  if (twice) {
    const message = `${twice} is listed in both ${listedIn(twice).join(" and ")}.`;
    throw new KubewrightError({ code: "bad-setting", message, advice: "List each machine once. Nothing was changed." });
  }

  const masters = cluster.members.filter(({ role }) => role === "master");
  const masterPool = pools.find(({ name }) => name === masters[0]?.pool);
  if (masterPool && !masters.some(({ address }) => masterPool.entries.has(address))) {
    throw new KubewrightError({
      code: "masters-dropped",
      message: `${id} has the masters ${masters.map(({ address }) => address).join(", ")}, and the inputs list none of them.`,
      advice:
        "If they describe another cluster, give it another name with -d. To replace every master, first apply inputs that list both the old and the new ones.",
      input: masterPool.input,
    });
  }

  const short = pools.filter((pool) => usableIn(pool, cluster).length < pool.count);
  if (short.length === 0) return;
  const aside = cluster.replaced.filter(({ address }) => short.some(({ entries }) => entries.has(address)));
  const lines = short.flatMap((pool) => [
    `The pool ${pool.name} is to have ${pool.count} machine(s), and ${pool.input} lists ${usableIn(pool, cluster).length} that can be used.`,
    ...aside
      .filter(({ address }) => pool.entries.has(address))
      .map(
        ({ address, name }) => `  ${address} (${name}) was set aside by a heal, or by a scale that could not reset it.`,
      ),
    ...cluster.members
      .filter((member) => member.pool === pool.name && !pool.entries.has(member.address))
      .map(({ address, name }) => `  ${address} (${name}) is in the pool, and the inputs do not list it.`),
  ]);
  const reclaim = `kubewright executions start reclaim -d ${id} -p machines=${aside.map(({ address }) => address).join(",")}`;
  throw new KubewrightError({
    code: "no-spare",
    message: lines.join("\n"),
    advice:
      aside.length > 0
        ? `Take what was set aside off its list. Or, once it answers again, wipe it with \`${reclaim}\`. Nothing was changed.`
        : "List more machines, or lower the count. Nothing was changed.",
    input: short[0]!.input,
  });
}

/**
 * The inputs, changed to fit a cluster that has these members: each is listed in the pool that it is in, and in no
 * other. A member or a pool that the inputs have dropped takes its entry from `earlier`, if that has one.
 */
export function withMembers(
  inputs: Properties,
  blueprint: string,
  members: LocatedMember[],
  earlier: Properties,
  countOf: (pool: string) => number,
): Properties {
  const [pools, earlierPools] = [readPools(inputs, blueprint), readPools(earlier, blueprint)];
  let result = inputs;
  for (const name of new Set([...pools.map((pool) => pool.name), ...members.map(({ pool }) => pool)])) {
    const pool = pools.find((each) => each.name === name);
    const input = pool?.input ?? `worker_pools.${name}.hosts`;
    const entries = new Map(pool?.entries);
    for (const { address, pool: actual } of members) {
      if (actual !== name) entries.delete(address);
      else if (!entries.has(address)) {
        const known = [...earlierPools, ...pools].find((each) => each.entries.has(address));
        entries.set(address, known?.entries.get(address) ?? address);
      }
    }
    if (!pool)
      result = withValue(result, ["worker_pools", name], valueAt(earlier, `worker_pools.${name}`)) as Properties;
    result = withValue(result, input.split("."), [...entries.values()]) as Properties;
    result = withCount(result, { input }, countOf(name));
  }
  return result;
}
