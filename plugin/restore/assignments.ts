/** Decides which machine each Host gets in a restore, and what is done with it. */
import type { Pool } from "../cluster/pools.js";
import type { ClusterRecord } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";
import { poolInput } from "../settings/node.js";
import type { Inspection, Inspections } from "./inspect.js";

/** `keep` stays as it runs, `reset` is wiped and joins again, `new` is an empty machine, and `vacant` has none. */
export type RestoreAction = "keep" | "reset" | "new" | "vacant";

export interface Assignment {
  hostId: string;
  pool: Pool;
  address: string;
  action: RestoreAction;
}

export interface RestoreState {
  pools: Pool[];
  /** With the restored cluster's id and version, and this deployment's machines. */
  record: Pick<ClusterRecord, "id" | "version" | "machines" | "replaced">;
  inspections: Inspections;
  /** The time of the backup, or else the master whose data is used. */
  from: { takenAt: number } | { survivor: string };
}

export function isNodeOf(id: string, inspection: Inspection | undefined): boolean {
  return inspection?.marker?.cluster === id && inspection.membership !== "outside";
}

function actionFor({ record, inspections, from }: RestoreState, pool: Pool, address: string): RestoreAction {
  const inspection = inspections.get(address);
  if (!inspection) return "vacant";
  if (!isNodeOf(record.id, inspection)) return "new";
  if (pool.role === "master") return "survivor" in from && from.survivor === address ? "keep" : "reset";
  if (inspection.marker?.role !== "worker" || inspection.membership !== "member") return "reset";
  if ("survivor" in from) return "keep";
  // The backup knows nothing of a later join, and a kubelet may not be newer than the API server.
  const newer = inspection.version.localeCompare(record.version ?? "", "en", { numeric: true }) > 0;
  return newer || inspection.joinedAt > from.takenAt ? "reset" : "keep";
}

function assignPool(state: RestoreState, pool: Pool): Assignment[] {
  const { record, inspections } = state;
  const isNode = (address: string): boolean => isNodeOf(record.id, inspections.get(address));
  const assigned = Object.values(record.machines).map(({ address }) => address);
  const free = pool.machines
    .map(({ address }) => address)
    .filter((address) => inspections.has(address) && !assigned.includes(address))
    .filter((address) => !(isNode(address) && record.replaced.some((old) => old.address === address)))
    .sort((a, b) => Number(isNode(b)) - Number(isNode(a)));

  const assignments = pool.hosts.map(({ id: hostId }) => {
    const own = record.machines[hostId]?.address;
    const address = own && inspections.has(own) ? own : (free.shift() ?? own);
    if (address) return { hostId, pool, address, action: actionFor(state, pool, address) };
    throw new KubewrightError({
      code: "no-spare",
      message: `The pool ${pool.name} needs ${pool.hosts.length} machine(s), and too few of ${poolInput(pool, "hosts")} answer.`,
      advice: `List more, or lower ${poolInput(pool, "count")}. No machine was changed.`,
      input: poolInput(pool, "hosts"),
    });
  });
  const left = free.filter(isNode);
  if (left.length === 0) return assignments;
  throw new KubewrightError({
    code: "nodes-left-out",
    message: `The pool ${pool.name} has no place for ${left.join(", ")}, which would go on as part of the old cluster.`,
    advice: `Raise ${poolInput(pool, "count")} to ${assignments.length + left.length}, or power those off. No machine was changed.`,
    input: poolInput(pool, "count"),
  });
}

/** A Host keeps a machine that answers. Other Hosts get the cluster's own nodes first, and then spares. */
export function assignMachines(state: RestoreState): { assignments: Assignment[]; firstMaster: Assignment } {
  const assignments = state.pools.flatMap((pool) => assignPool(state, pool));
  const masters = assignments.filter(({ pool, action }) => pool.role === "master" && action !== "vacant");
  const firstMaster =
    masters.find(({ action }) => action === "keep") ?? masters.find(({ action }) => action === "reset") ?? masters[0];
  if (firstMaster) return { assignments, firstMaster };
  throw new KubewrightError({
    code: "no-spare",
    message: "No machine of master_hosts answers.",
    advice: "Add one, and run: kubewright restore BLUEPRINT -i INPUTS ...",
    input: "master_hosts",
  });
}
