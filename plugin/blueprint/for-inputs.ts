/** The blueprint that a set of inputs asks for: a shipped one, with their pools, add-ons and counts. */
import * as z from "zod";
import type { Properties } from "../context.js";
import { KubewrightError } from "../errors.js";
import { asName } from "../kubernetes/applied/inventory.js";
import { variantOf } from "../settings/define.js";
import { isMapping } from "../settings/kubeadm-documents.js";
import { addonKeys, givenKeys, outlineOf, poolKeys } from "../settings/lists.js";
import { type Machine, machineEntries, parseMachines } from "../settings/machine.js";
import { countOf, poolInput, poolName } from "../settings/node.js";
import { parseSettings, strictMapping } from "../settings/parse.js";
import { type AddonLayout, type Layout, makesCluster, type PoolLayout, SHIPPED } from "./layout.js";
import { nodesOf, renderBlueprint } from "./render.js";

const anyValues = (shape: object): Record<string, z.ZodType> =>
  Object.fromEntries(Object.keys(shape).map((key) => [key, z.unknown().optional()]));

/** Only names, keys and counts are checked here. A value may be a call such as `get_secret`, and its node checks it. */
const listsSchema = z.object({
  worker_pools: z
    .record(poolName, strictMapping({ ...anyValues(poolKeys), count: poolKeys.count.nullable() }), {
      error: ({ code }) =>
        code === "invalid_key" ? POOL_NAME_FORM : "must be a mapping, with a pool's name as each key",
    })
    .nullish(),
  addons: z.array(strictMapping({ ...anyValues(addonKeys), name: poolName }), "must be a list").nullish(),
});
const POOL_NAME_FORM = "must be a short name in lower case";

function refuse(input: string, message: string, advice: string): never {
  throw new KubewrightError({ code: "bad-setting", message: `${input}: ${message}`, advice, input });
}

function countAll(hosts: unknown, input: string): number {
  if (isMapping(hosts) && Object.keys(hosts).some((key) => /^(get_|concat$|merge$)/.test(key)))
    refuse(input, "is needed, because the hosts are not known until an operation runs.", "Give the count.");
  return machineEntries(hosts).length;
}

/** The calls of `get_input` for those keys of an entry that have a value. The others keep their defaults. */
const wiredTo = (path: (string | number)[], entry: unknown): Properties =>
  Object.fromEntries(givenKeys(entry).map((key) => [key, { get_input: [...path, key] }]));

function listedPool(name: string, entry: Properties, written: unknown): PoolLayout {
  const { hosts = [], count, ingress, ...properties } = wiredTo(["worker_pools", name], entry);
  // Cloudify takes no count that is written as text.
  const isNumber = isMapping(written) && typeof written.count === "number";
  return {
    name,
    type: "Worker",
    hostId: `${name}_host`,
    nodeId: `${name}_worker`,
    inputs: {},
    machines: hosts,
    count: isNumber ? count : (entry.count ?? countAll(entry.hosts, `worker_pools.${name}.count`)),
    properties,
    ingress: { id: `${name}_ingress`, enabled: ingress ?? false },
  };
}

/** A count that the inputs omit gets the number of the pool's hosts as its default. */
function withCount(pool: PoolLayout, inputs: Properties): PoolLayout {
  const [hosts, count] = [poolInput(pool, "hosts"), poolInput(pool, "count")];
  if (givenKeys(inputs).includes(count)) return pool;
  const all = countAll(inputs[hosts], count);
  if (all === 0 && pool.type === "Master" && hosts in inputs) refuse(hosts, "is empty.", "A cluster needs a master.");
  const setting = variantOf(pool.inputs[count]!, { default: Math.max(all, Number(pool.type === "Master")) });
  return { ...pool, inputs: { ...pool.inputs, [count]: setting } };
}

/** Pools are scaling groups, which share their names with nodes. Kubernetes' objects take the names without "_". */
function checkNames(layout: Layout, pools: PoolLayout[], addons: string[]): void {
  const ids = [...nodesOf(layout).map(([id]) => id), ...layout.pools.map(({ name }) => name)].map(asName);
  const isRepeated = (id: string): boolean => ids.indexOf(asName(id)) !== ids.lastIndexOf(asName(id));
  const twice = addons.find((name) => isRepeated(`addon_${name}`));
  if (twice) refuse("addons", `the name ${twice} is used twice.`, "Give each add-on a name of its own.");
  const taken = pools.find(({ name, hostId, nodeId }) => [name, hostId, nodeId].some(isRepeated))?.name;
  if (!taken) return;
  const advice = /^(master|worker)s?$/.test(taken)
    ? `List those machines in ${taken.replace(/s$/, "")}_hosts, or choose another name.`
    : `Choose another, such as ${taken}-nodes.`;
  refuse(`worker_pools.${taken}`, "that name is taken by another pool, or by a node of the blueprint.", advice);
}

export function shippedLayout(file: string): Layout {
  const [, layout] = Object.entries(SHIPPED).find(([name]) => name === file) ?? [];
  if (layout) return layout;
  const advice = `Name one of ${Object.keys(SHIPPED).join(", ")}.`;
  throw new KubewrightError({ code: "bad-blueprint", message: `${file} is not a shipped blueprint.`, advice });
}

function layoutFor(inputs: Properties, file: string): Layout {
  const base = shippedLayout(file);
  const lists = parseSettings(listsSchema, makesCluster(base) ? inputs : {});
  const pools = Object.entries(lists.worker_pools ?? {}).map(([name, entry]) =>
    listedPool(name, entry, (inputs.worker_pools as Properties)[name]),
  );
  const names = (lists.addons ?? []).map(({ name }) => name);
  const addons = (lists.addons ?? []).map((entry, index): AddonLayout => ({
    id: `addon_${entry.name}`,
    inputs: {},
    properties: { ...wiredTo(["addons", index], entry), name: entry.name },
    after: index > 0 ? [`addon_${names[index - 1]}`] : ["ready", ...base.addons.map(({ id }) => id)],
  }));
  const layout = {
    description: base.description,
    pools: [...base.pools.map((pool) => withCount(pool, inputs)), ...pools],
    addons: [...base.addons, ...addons],
    renderedFor: outlineOf(lists) || undefined,
  };
  checkNames(layout, pools, names);
  return layout;
}

/** The same inputs go with it, on either engine. It holds none of their values but names and counts. */
export function blueprintFor(inputs: Properties, file = "cluster.yaml"): string {
  return renderBlueprint(layoutFor(inputs, file));
}

export interface WantedPool {
  name: string;
  role: "master" | "worker";
  /** The input that lists its machines, such as worker_pools.db.hosts. */
  input: string;
  machines: Machine[];
  count: number;
}

export function poolsIn(inputs: Properties, file = "cluster.yaml"): WantedPool[] {
  const shipped = shippedLayout(file).pools.length;
  return layoutFor(inputs, file).pools.map(({ name, type }, index) => {
    const pool = { name, listed: index >= shipped };
    const [hosts, count] = ["hosts", "count"].map((key) =>
      pool.listed ? (inputs.worker_pools as Record<string, Properties>)[name]![key] : inputs[poolInput(pool, key)],
    );
    const input = poolInput(pool, "hosts");
    const machines = parseMachines(hosts, {}, input);
    const wanted = parseSettings(z.object({ count: countOf(0) }), { count: count ?? machines.length }, (key) =>
      poolInput(pool, key),
    );
    return { name, role: type === "Master" ? "master" : "worker", input, machines, ...wanted };
  });
}
