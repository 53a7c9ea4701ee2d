import { setTimeout as sleep } from "node:timers/promises";
import { prepareHost } from "../host/prepare.js";
import { founder } from "../kubeadm/init.js";
import type { Place } from "./cluster.js";
import { hostSpec } from "./spec.js";

/** Installs and configures what a node needs. The first machine fixes the package version for all. */
export async function prepareMachine(
  { cluster, hostId, member, pool, host }: Place,
  beforeImages?: () => Promise<unknown>,
): Promise<void> {
  await cluster.ctx.updateTarget(hostId, (properties) => void (properties.ip = member.address));
  const { packageVersion } = await prepareHost(cluster.ctx, host, hostSpec(cluster, pool), beforeImages);
  const current = packageVersion?.startsWith(`${cluster.settings.kubernetes_version}-`);
  if (current && packageVersion !== cluster.record.packageVersion) {
    await cluster.change((record) => void (record.packageVersion = packageVersion));
  }
}

const HEAD_START_MS = 10_000;
/** Per execution: the preparation that `kubeadm init` waits for. Operations in other processes do not see it. */
const leading = new Map<string, Promise<unknown>>();

/** In a new cluster the first master gets the registry to itself, and the others pull while it initialises. */
export function prepareInOrder(place: Place): Promise<void> {
  const { cluster, member } = place;
  if (cluster.record.initialised) return prepareMachine(place);
  const key = cluster.ctx.executionId;
  if (member.role !== "master" || leading.has(key) || founder(place) !== member.address) {
    return prepareMachine(place, () => Promise.race([leading.get(key), sleep(HEAD_START_MS, null, { ref: false })]));
  }
  const work = prepareMachine(place);
  const forget = (): boolean => leading.delete(key);
  leading.set(key, work.then(forget, forget));
  return work;
}
