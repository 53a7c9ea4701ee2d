/** Gives machines to Host instances. */
import { allFinished } from "../async/wait.js";
import { KubewrightError } from "../errors.js";
import { preflight } from "../host/preflight.js";
import { etcdDataFolder } from "../kubeadm/config.js";
import { checkInputs } from "../kubeadm/input-faults.js";
import { validateConfiguration } from "../kubeadm/validate.js";
import { poolInput } from "../settings/node.js";
import type { Machine } from "../settings/machine.js";
import type { Cluster } from "../cluster/cluster.js";
import { type Member, membersOf } from "../cluster/record.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { stableEndpoint } from "../endpoints/endpoints.js";
import type { Pool } from "../cluster/pools.js";
import { checkOutsideBalancedRanges } from "../addons/metallb-addresses.js";

export interface Claim {
  hostId: string;
  pool: Pool;
  machine: Machine;
  /** It will be prepared anew, even if it runs as a node now. */
  rebuilt?: boolean;
}

export function sparesOf({ record }: Cluster, pool: Pool): Machine[] {
  const taken = new Set([...membersOf(record), ...record.replaced].map((member) => member.address));
  return pool.machines.filter((machine) => !taken.has(machine.address));
}

export const reclaimCommand = ({ ctx }: Cluster, addresses: string[]): string =>
  `kubewright executions start reclaim -d ${ctx.deploymentId} -p machines=${addresses.join(",")}`;

/** How to give the pool a spare. A listed machine that was set aside is the likeliest one, so it comes first. */
export function supplySpareAdvice(cluster: Cluster, pool: Pool): string {
  const { ctx, record } = cluster;
  const add = `a machine to ${poolInput(pool, "hosts")}, then run: kubewright deployments update ${ctx.deploymentId} -i INPUTS`;
  const setAside = pool.machines
    .map(({ address }) => address)
    .filter((address) => record.replaced.some((old) => old.address === address));
  if (setAside.length === 0) return `Add ${add}`;
  return [
    `Set aside because it did not answer during a scale or heal: ${setAside.join(", ")}.`,
    `Once it is back, wipe it and make it a spare again: ${reclaimCommand(cluster, setAside)}`,
    `Or add ${add}`,
  ].join("\n");
}

/** Refuses pools that cannot make a cluster. */
export function checkPools(cluster: Cluster): void {
  const { settings, pools } = cluster;
  const listedIn = new Map<string, Pool>();
  for (const pool of pools) {
    for (const { address } of pool.machines) {
      const other = listedIn.get(address);
      listedIn.set(address, pool);
      if (!other) continue;
      throw new KubewrightError({
        code: "bad-setting",
        message: `${address} is listed in both ${other.name} and ${pool.name}.`,
        advice: "List each machine once. With no workers, masters run workloads.",
        input: poolInput(pool, "hosts"),
      });
    }
  }
  const masters = pools.find((pool) => pool.role === "master")?.hosts.length ?? 0;
  if (masters === 0 && !settings.existing) {
    throw new KubewrightError({
      code: "bad-setting",
      message: "A cluster needs at least one master.",
      input: "master_count",
    });
  }
  if (masters > 1 && cluster.record.inherited && !stableEndpoint(cluster)) {
    throw new KubewrightError({
      code: "no-stable-endpoint",
      message: "This adopted cluster has no controlPlaneEndpoint, so kubeadm cannot add a master to it.",
      advice: "Back up, and restore into a deployment with virtual_ip or control_plane_endpoint.",
    });
  }
}

/** A spare for each Host instance that has no machine, in the order of the lists. */
export function planClaims(cluster: Cluster): Claim[] {
  return cluster.pools.flatMap((pool) => {
    const waiting = pool.hosts.filter(({ id }) => !cluster.record.machines[id]);
    const spares = sparesOf(cluster, pool);
    if (spares.length < waiting.length) {
      throw new KubewrightError({
        code: "no-spare",
        message: `The pool ${pool.name} needs ${waiting.length} machine(s), and ${poolInput(pool, "hosts")} has ${spares.length} free.`,
        advice: cluster.record.initialised
          ? supplySpareAdvice(cluster, pool)
          : `List more, or lower ${poolInput(pool, "count")}.`,
        input: poolInput(pool, "hosts"),
      });
    }
    return waiting.map(({ id }, index) => ({ hostId: id, pool, machine: spares[index]! }));
  });
}

/** Checks the machines in one pass, against each other and against the members that stay. Changes nothing. */
export async function checkClaims(cluster: Cluster, claims: Claim[]): Promise<Record<string, Member>> {
  const claimed = new Set(claims.map(({ hostId }) => hostId));
  const staying = Object.entries(cluster.record.machines).filter(([id]) => !claimed.has(id));
  const pools = new Set(claims.map(({ pool }) => pool));
  const specs = new Map([...pools].map((pool) => [pool, hostSpec(cluster, pool)]));
  const identities = await preflight(
    cluster.ctx,
    claims.map(({ machine, pool, rebuilt }) => ({
      machine,
      rebuilt,
      spec: specs.get(pool)!,
      etcdData: pool.role === "master" ? etcdDataFolder(cluster) : undefined,
    })),
    staying.map(([, member]) => member),
  );
  checkOutsideBalancedRanges(cluster, identities);
  return Object.fromEntries(
    claims.map(({ hostId, pool }, index) => [hostId, { ...identities[index]!, pool: pool.name, role: pool.role }]),
  );
}

/** Checks and claims, in one write, a machine for every Host instance that has none. */
export async function assignMachines(cluster: Cluster): Promise<void> {
  checkPools(cluster);
  const claims = planClaims(cluster);
  if (claims.length === 0) return;
  cluster.ctx.logger.info(`Checking ${claims.map((claim) => claim.machine.address).join(", ")}`);
  // A file that kubeadm_config names may have been edited since the inputs were last checked.
  if (cluster.record.frozenExact) checkInputs(cluster);
  const checked = checkClaims(cluster, claims);
  // A member's kubeadm can judge the configuration while the new machines are checked.
  const validated = membersOf(cluster.record).some(({ joined }) => joined)
    ? validateConfiguration(cluster)
    : checked.then((members) => validateConfiguration(cluster, members));
  await allFinished<unknown>([checked, validated]);
  const members = await checked;
  await cluster.change((record) => {
    Object.assign(record.machines, members);
    delete record.refusal;
  });
}
