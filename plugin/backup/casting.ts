/** Decides which machine plays which part in a restore. */
import type { ClusterRecord } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";
import { inputPrefix } from "../settings/node.js";
import type { Sighting, Sightings } from "./sighting.js";
import type { Pool } from "../cluster/pools.js";

/** `keep` stays as it runs, `reset` is wiped and joins again, `new` is an empty machine, and `vacant` has none. */
export type Part = "keep" | "reset" | "new" | "vacant";

export interface Cast {
  hostId: string;
  pool: Pool;
  address: string;
  part: Part;
}

export interface Scene {
  pools: Pool[];
  /** With the restored cluster's id and version, and this deployment's machines. */
  record: Pick<ClusterRecord, "id" | "version" | "machines" | "replaced">;
  sightings: Sightings;
  /** The time of the backup, or else the master whose data is used. */
  from: { takenAt: number } | { survivor: string };
}

export function isNodeOf(id: string, sighting: Sighting | undefined): boolean {
  return sighting?.marker?.cluster === id && sighting.membership !== "outside";
}

function partOf({ record, sightings, from }: Scene, pool: Pool, address: string): Part {
  const sighting = sightings.get(address);
  if (!sighting) return "vacant";
  if (!isNodeOf(record.id, sighting)) return "new";
  if (pool.role === "master") return "survivor" in from && from.survivor === address ? "keep" : "reset";
  if (sighting.marker?.role !== "worker" || sighting.membership !== "member") return "reset";
  if ("survivor" in from) return "keep";
  // The backup knows nothing of a later join, and a kubelet may not be newer than the API server.
  const newer = sighting.version.localeCompare(record.version ?? "", "en", { numeric: true }) > 0;
  return newer || sighting.joinedAt > from.takenAt ? "reset" : "keep";
}

function castPool(scene: Scene, pool: Pool): Cast[] {
  const { record, sightings } = scene;
  const prefix = inputPrefix(pool.name);
  const isNode = (address: string): boolean => isNodeOf(record.id, sightings.get(address));
  const assigned = Object.values(record.machines).map(({ address }) => address);
  const free = pool.machines
    .map(({ address }) => address)
    .filter((address) => sightings.has(address) && !assigned.includes(address))
    .filter((address) => !(isNode(address) && record.replaced.some((old) => old.address === address)))
    .sort((a, b) => Number(isNode(b)) - Number(isNode(a)));

  const casts = pool.hosts.map(({ id: hostId }) => {
    const own = record.machines[hostId]?.address;
    const address = own && sightings.has(own) ? own : (free.shift() ?? own);
    if (address) return { hostId, pool, address, part: partOf(scene, pool, address) };
    throw new KubewrightError({
      code: "no-spare",
      message: `The pool ${pool.name} needs ${pool.hosts.length} machine(s), and too few of ${prefix}_hosts answer.`,
      advice: `List more, or lower ${prefix}_count. No machine was changed.`,
      input: `${prefix}_hosts`,
    });
  });
  const left = free.filter(isNode);
  if (left.length === 0) return casts;
  throw new KubewrightError({
    code: "nodes-left-out",
    message: `The pool ${pool.name} has no place for ${left.join(", ")}, which would go on as part of the old cluster.`,
    advice: `Raise ${prefix}_count to ${casts.length + left.length}, or power those off. No machine was changed.`,
    input: `${prefix}_count`,
  });
}

/** A Host keeps a machine that answers. Other Hosts get the cluster's own nodes first, and then spares. */
export function castMachines(scene: Scene): { casts: Cast[]; seed: Cast } {
  const casts = scene.pools.flatMap((pool) => castPool(scene, pool));
  const masters = casts.filter(({ pool, part }) => pool.role === "master" && part !== "vacant");
  const seed =
    masters.find(({ part }) => part === "keep") ?? masters.find(({ part }) => part === "reset") ?? masters[0];
  if (seed) return { casts, seed };
  throw new KubewrightError({
    code: "no-spare",
    message: "No machine of master_hosts answers.",
    advice: "Add one, and run: kubewright restore BLUEPRINT -i INPUTS ...",
    input: "master_hosts",
  });
}
