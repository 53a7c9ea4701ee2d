/** An operation's view of the cluster that it belongs to: settings, record and machines. */
import type { Context } from "../context.js";
import { KubewrightError } from "../errors.js";
import { readSettings, type Settings } from "../settings/cluster.js";
import { type Host, hostFor } from "../ssh/host.js";
import { type Machine, parseMachines } from "../settings/machine.js";
import { publish } from "./published.js";
import { isA, machineIn, type Pool, readPools } from "./pools.js";
import { asBuilt, type ClusterRecord, frozenInForce, type Member, recordIn, type Role } from "./record.js";

/** One machine of the cluster, as the operation of its Host, Master or Worker sees it. */
export interface ClusterNode {
  cluster: Cluster;
  hostId: string;
  member: Member;
  pool: Pool;
  host: Host;
}

export class Cluster {
  constructor(
    readonly ctx: Context,
    readonly instanceId: string,
    /** The settings as the inputs have them. */
    readonly requested: Settings,
    readonly pools: Pool[],
    /** The record as this operation last read or wrote it. */
    public record: ClusterRecord,
    /** Aborts `ctx.signal`, and with it the commands and waits of this operation. */
    readonly cancel: (reason: Error) => void = () => undefined,
  ) {
    this.requested = asBuilt(record, requested);
  }

  /** The settings in force: frozen values and the running version win over the inputs. */
  get settings(): Settings {
    return inForce(this.requested, this.record);
  }

  /** The cluster as it would be with these changes to its record, which are not stored. */
  withRecord(changes: Partial<ClusterRecord>): Cluster {
    return new Cluster(
      this.ctx,
      this.instanceId,
      this.requested,
      this.pools,
      { ...this.record, ...changes },
      this.cancel,
    );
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
    const listed = this.pools.map((pool) => machineIn(pool, address)).find(Boolean);
    return listed ?? parseMachines([address], this.requested.ssh, "machines")[0]!;
  }

  host(address: string): Host {
    return hostFor(this.ctx, this.machine(address));
  }

  /** The machine that a Host instance has claimed, if any. `member` may be one that it is only about to claim. */
  node(hostId: string, member = this.record.machines[hostId]): ClusterNode | undefined {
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

/** The machine of this operation's instance. After an install that failed early, it may have none. */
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

/** The parameter `machines`, which chooses machines by address or name. An empty list chooses all. */
export function isNamed({ address, name }: Member, machines: string[]): boolean {
  return machines.length === 0 || machines.some((given) => given === address || given.toLowerCase() === name);
}

/** Masters first. It refuses a name that no machine of the cluster has. */
export function nodesNamed(cluster: Cluster, machines: string[]): ClusterNode[] {
  const nodes = [...cluster.nodes("master"), ...cluster.nodes("worker")];
  const unknown = machines.filter((given) => !nodes.some(({ member }) => isNamed(member, [given])));
  if (unknown.length === 0) return nodes.filter(({ member }) => isNamed(member, machines));
  throw new KubewrightError({
    code: "bad-setting",
    message: `machines: not in this cluster: ${unknown.join(", ")}.`,
    advice: "Give addresses or names that `kubewright status` lists. No machine was changed.",
  });
}

/** Whether this is the install that follows a restore, and applies the inputs' add-ons over the restored data. */
export const endsRestore = ({ ctx, record }: Cluster): boolean => ctx.workflow === "install" && Boolean(record.restore);
