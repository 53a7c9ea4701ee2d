import { setTimeout as sleep } from "node:timers/promises";
import { type ImageTiming, prepareHost } from "../host/prepare.js";
import { founder } from "../kubeadm/init.js";
import { API_PORT } from "../settings/ranges.js";
import { sh } from "../ssh/shell.js";
import { note, type Place } from "./cluster.js";
import { hostSpec } from "./spec.js";

/** Installs and configures what a node needs. The first machine fixes the package version for all. */
export async function prepareMachine(place: Place, images?: ImageTiming): Promise<void> {
  const { cluster, hostId, member, pool, host } = place;
  await cluster.ctx.updateTarget(hostId, (properties) => void (properties.ip = member.address));
  const { packageVersion, imagesDue } = await prepareHost(cluster.ctx, host, hostSpec(cluster, pool), images);
  if (imagesDue?.length) await note(place, { imagesDue });
  const current = packageVersion?.startsWith(`${cluster.settings.kubernetes_version}-`);
  if (current && packageVersion !== cluster.record.packageVersion) {
    await cluster.change((record) => void (record.packageVersion = packageVersion));
  }
}

const HEAD_START_SECONDS = 10;
const awaitApiPort = sh`for _ in $(seq ${HEAD_START_SECONDS * 5}); do
  [ -z "$(ss -Hltn sport = ${`:${API_PORT}`})" ] || break; sleep 0.2
done`;

/** Per execution: waits until the first master has started its API server. Operations in other processes do not see it. */
const headStarts = new Map<string, () => Promise<unknown>>();

/**
 * The first master of a new cluster, and a worker that can join at once, pull while kubeadm runs. The other machines of
 * a new cluster leave the registry to the first master for a moment, and pull while its control plane comes up.
 */
export function prepareInOrder(place: Place): Promise<void> {
  const { cluster, member, host } = place;
  if (cluster.record.initialised) return prepareMachine(place, member.role === "worker" ? "with-kubeadm" : "now");
  const key = cluster.ctx.executionId;
  if (member.role !== "master" || founder(place) !== member.address) {
    return prepareMachine(place, async () => headStarts.get(key)?.());
  }
  const work = prepareMachine(place, "with-kubeadm");
  let wait: Promise<unknown> | undefined;
  const watch = (): Promise<unknown> =>
    Promise.race([
      work.then(() => host.attempt("wait for its API server to start", awaitApiPort)).catch(() => undefined),
      sleep(HEAD_START_SECONDS * 1000, undefined, { ref: false }),
    ]);
  headStarts.set(key, () => (wait ??= watch()));
  const forget = (): void => void setTimeout(() => headStarts.delete(key), HEAD_START_SECONDS * 1000).unref();
  work.then(forget, forget);
  return work;
}
