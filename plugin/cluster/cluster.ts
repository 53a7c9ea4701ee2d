/** An operation's view of the cluster that it belongs to: settings, record and machines. */
import * as z from "zod";
import type { Context, NodeInfo } from "../context.js";
import { KubewrightError } from "../errors.js";
import { readSettings, type Settings } from "../settings/cluster.js";
import { inputPrefix, type NodeSettings, parseNodeSettings } from "../settings/node.js";
import { parseSettings } from "../settings/parse.js";
import { type Host, hostFor } from "../ssh/host.js";
import { type Machine, parseMachines } from "../settings/machine.js";
import { publish } from "./published.js";
import { type ClusterRecord, frozenInForce, type Member, recordIn, type Role } from "./record.js";

export interface Pool {
  name: string;
  role: Role;
  /** As listed, spares included. */
  machines: Machine[];
  /** Its Host instances, each with the Master or Worker instance in it. */
  hosts: { id: string; instance?: string; state?: string }[];
  settings: NodeSettings;
}

/** One machine of the cluster, as the operation of its Host, Master or Worker sees it. */
export interface ClusterNode {
  cluster: Cluster;
  hostId: string;
  member: Member;
  pool: Pool;
  host: Host;
}

const hostSchema = z.object({
  pool: z.string().regex(/^[a-z0-9]([a-z0-9_-]{0,38}[a-z0-9])?$/, "must be a short name in lower case"),
  machines: z.unknown(),
});

const isA = (node: NodeInfo, type: string): boolean => node.typeHierarchy.includes(`cloudify.nodes.kubeadm.${type}`);

export class Cluster {
  constructor(
    readonly ctx: Context,
    readonly instanceId: string,
    /** The settings as the inputs have them. */
    readonly requested: Settings,
    readonly pools: Pool[],
    /** As last read or written. */
    public record: ClusterRecord,
    /** Aborts `ctx.signal`, and with it the commands and waits of this operation. */
    readonly cancel: (reason: Error) => void = () => undefined,
  ) {}

  /** The settings in force: frozen values and the running version win over the inputs. */
  get settings(): Settings {
    return inForce(this.requested, this.record);
  }

  async refresh(): Promise<void> {
    this.record = recordIn(await this.ctx.readTarget(this.instanceId));
  }

  /** Edits the record atomically. `edit` runs again after a lost race. */
  async change<T>(edit: (record: ClusterRecord) => T): Promise<T> {
    const { record, result } = await this.ctx.updateTarget(this.instanceId, (properties) => {
      const record = recordIn(properties);
      const result = edit(record);
      Object.assign(properties, { record }, publish(record, inForce(this.requested, record), this.ctx.deploymentId));
      return { record: structuredClone(record), result };
    });
    this.record = record;
    return result;
  }

  machine(address: string): Machine {
    const listed = this.pools.flatMap((pool) => pool.machines).find((machine) => machine.address === address);
    return listed ?? parseMachines([address], this.requested.ssh, "machines")[0]!;
  }

  host(address: string): Host {
    return hostFor(this.ctx, this.machine(address));
  }

  /** Nothing, if that Host instance has claimed no machine. */
  node(hostId: string): ClusterNode | undefined {
    const member = this.record.machines[hostId];
    const pool = this.pools.find((candidate) => candidate.name === member?.pool);
    return member && pool && { cluster: this, hostId, member, pool, host: this.host(member.address) };
  }

  nodes(role?: Role): ClusterNode[] {
    return Object.keys(this.record.machines)
      .flatMap((hostId) => this.node(hostId) ?? [])
      .filter((node) => !role || node.member.role === role);
  }
}

function inForce(requested: Settings, record: ClusterRecord): Settings {
  return {
    ...requested,
    ...frozenInForce(record, requested),
    kubernetes_version: record.version ?? requested.kubernetes_version,
  };
}

export async function clusterOf(ctx: Context): Promise<Cluster> {
  const found = [{ node: ctx.node, instanceId: ctx.instance.id }, ...ctx.targets].find(({ node }) =>
    isA(node, "Cluster"),
  );
  if (!found) {
    throw new KubewrightError({
      code: "bad-blueprint",
      message: `The node ${ctx.node.id} has no relationship to a Cluster.`,
      advice: "Add a cloudify.relationships.depends_on to the cloudify.nodes.kubeadm.Cluster node.",
    });
  }
  const settings = await readSettings(ctx, found.node.properties);
  const [pools, properties] = await Promise.all([readPools(ctx, settings), ctx.readTarget(found.instanceId)]);
  const own = new AbortController();
  const signal = AbortSignal.any([ctx.signal, own.signal]);
  const cancel = (reason: Error): void => own.abort(reason);
  return new Cluster({ ...ctx, signal }, found.instanceId, settings, pools, recordIn(properties), cancel);
}

async function readPools(ctx: Context, settings: Settings): Promise<Pool[]> {
  const { nodes, instances } = await ctx.deployment();
  const roleNodes = nodes.filter((node) => isA(node, "Master") || isA(node, "Worker"));
  const guests = new Map(instances.filter((i) => roleNodes.some((n) => n.id === i.nodeId)).map((i) => [i.hostId, i]));
  return nodes
    .filter((node) => isA(node, "Host"))
    .map((node) => {
      const { pool: name, machines } = parseSettings(hostSchema, node.properties);
      const hosts = instances.filter((instance) => instance.nodeId === node.id);
      const guest = roleNodes.find(({ id }) => id === guests.get(hosts[0]?.id ?? "")?.nodeId);
      return {
        name,
        role: name === "masters" ? "master" : "worker",
        machines: parseMachines(machines, settings.ssh, `${inputPrefix(name)}_hosts`),
        hosts: hosts.map(({ id }) => ({ id, instance: guests.get(id)?.id, state: guests.get(id)?.state })),
        settings: parseNodeSettings(guest?.properties ?? { labels: {}, taints: [] }, name),
      };
    });
}

/** Nothing, if this instance's Host has claimed no machine, as after an install that failed early. */
export async function findClusterNode(ctx: Context): Promise<ClusterNode | undefined> {
  return (await clusterOf(ctx)).node(ctx.instance.hostId ?? ctx.instance.id);
}

export async function clusterNodeOf(ctx: Context): Promise<ClusterNode> {
  const node = await findClusterNode(ctx);
  if (node) return node;
  throw new KubewrightError({
    code: "not-installed",
    message: `${ctx.instance.id} has no machine yet.`,
    advice: "Run install first.",
  });
}

/** Changes what the record says of one machine. */
export async function note({ cluster, hostId, member }: ClusterNode, facts: Partial<Member>): Promise<void> {
  await cluster.change((record) => Object.assign(record.machines[hostId] ?? {}, facts));
  Object.assign(member, facts);
}
