/** The pools of a deployment: one for each Host node of its blueprint. */
import * as z from "zod";
import type { Context, NodeInfo, Properties } from "../context.js";
import type { Settings } from "../settings/cluster.js";
import { isMapping } from "../settings/kubeadm-documents.js";
import { type Machine, parseMachines } from "../settings/machine.js";
import { type NamedPool, type NodeSettings, parseNodeSettings, poolInput, poolName } from "../settings/node.js";
import { parseSettings } from "../settings/parse.js";
import type { Role } from "./record.js";

export interface Pool extends NamedPool {
  role: Role;
  /** As listed, spares included. */
  machines: Machine[];
  /** Its Host instances, each with the Master or Worker instance in it. */
  hosts: { id: string; instance?: string; state?: string }[];
  settings: NodeSettings;
}

const hostSchema = z.object({ pool: poolName, machines: z.unknown() });

export const isA = (node: NodeInfo, type: string): boolean =>
  node.typeHierarchy.includes(`cloudify.nodes.kubeadm.${type}`);

/** The last list that was read for each input. Every operation reads them all, and none changes one. */
const lists = new Map<string, { written: string; machines: Machine[] }>();
const indexes = new WeakMap<Machine[], Map<string, Machine>>();

function machinesOf(value: unknown, { ssh }: Settings, input: string): Machine[] {
  const written = JSON.stringify([value, ssh]);
  if (lists.get(input)?.written !== written) lists.set(input, { written, machines: parseMachines(value, ssh, input) });
  return lists.get(input)!.machines;
}

/** The pool's entry for that address. */
export function machineIn({ machines }: Pool, address: string): Machine | undefined {
  if (!indexes.has(machines)) indexes.set(machines, new Map(machines.map((machine) => [machine.address, machine])));
  return indexes.get(machines)?.get(address);
}

export async function readPools(ctx: Context, settings: Settings): Promise<Pool[]> {
  const { nodes, instances } = await ctx.deployment();
  const { worker_pools }: Properties = settings;
  const roleNodes = nodes.filter((node) => isA(node, "Master") || isA(node, "Worker"));
  const guests = new Map(instances.filter((i) => roleNodes.some((n) => n.id === i.nodeId)).map((i) => [i.hostId, i]));
  return nodes
    .filter((node) => isA(node, "Host"))
    .map((node) => {
      const { pool: name, machines } = parseSettings(hostSchema, node.properties);
      const hosts = instances.filter((instance) => instance.nodeId === node.id);
      const guest = roleNodes.find(({ id }) => hosts.some((host) => guests.get(host.id)?.nodeId === id));
      const pool = { name, listed: isMapping(worker_pools) && Object.hasOwn(worker_pools, name) };
      return {
        ...pool,
        role: roleNodes.some((each) => isA(each, "Master") && each.hostId === node.id) ? "master" : "worker",
        machines: machinesOf(machines, settings, poolInput(pool, "hosts")),
        hosts: hosts.map(({ id }) => ({ id, instance: guests.get(id)?.id, state: guests.get(id)?.state })),
        settings: parseNodeSettings(guest?.properties ?? {}, pool),
      };
    });
}
