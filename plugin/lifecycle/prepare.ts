import { setTimeout as sleep } from "node:timers/promises";
import { type ImageTiming, prepareHost } from "../host/prepare.js";
import { founder } from "../kubeadm/init.js";
import { API_PORT } from "../settings/ranges.js";
import { sh } from "../ssh/shell.js";
import { note, type ClusterNode } from "../cluster/cluster.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { pollFor } from "../async/wait.js";

/** Installs and configures what a node needs. The first machine fixes the package version for all. */
export async function prepareMachine(node: ClusterNode, images?: ImageTiming): Promise<void> {
  const { cluster, hostId, member, pool, host } = node;
  await cluster.ctx.updateTarget(hostId, (properties) => void (properties.ip = member.address));
  const { packageVersion, imagesDue } = await prepareHost(cluster.ctx, host, hostSpec(cluster, pool), images);
  if (imagesDue ?? member.imagesDue) await note(node, { imagesDue });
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

/** When the machine loads its images. Those that wait for the first master have the time for it. */
export function imageTurn({ cluster, member }: ClusterNode): "now" | "with-kubeadm" | "after-first-master" {
  const { initialised, initOn } = cluster.record;
  if (initialised) return member.role === "worker" ? "with-kubeadm" : "now";
  const [master] = cluster.nodes("master");
  return member.address === (initOn ?? (master && founder(master))) ? "with-kubeadm" : "after-first-master";
}

/** In a new cluster, the other machines leave the registry to the first master until its control plane starts. */
export function prepareInOrder(node: ClusterNode): Promise<void> {
  const { cluster } = node;
  const key = cluster.ctx.executionId;
  const turn = imageTurn(node);
  if (turn === "after-first-master") return prepareMachine(node, async () => headStarts.get(key)?.());
  const work = prepareMachine(node, turn);
  if (cluster.record.initialised) return work;
  let wait: Promise<unknown> | undefined;
  const watch = (): Promise<unknown> =>
    Promise.race([
      work.then(() => awaitApiStart(node)).catch(() => undefined),
      sleep(HEAD_START_SECONDS * 1000, undefined, { ref: false }),
    ]);
  headStarts.set(key, () => (wait ??= watch()));
  const forget = (): void => void setTimeout(() => headStarts.delete(key), HEAD_START_SECONDS * 1000).unref();
  work.then(forget, forget);
  return work;
}

/** Those who wait may hold all of the engine's slots. Then the init cannot begin, and is not waited for. */
async function awaitApiStart({ cluster, host }: ClusterNode): Promise<void> {
  const begun = await pollFor(cluster.ctx.signal, 0.5, () => cluster.refresh().then(() => cluster.record.initOn));
  if (begun) await host.attempt("wait for its API server to start", awaitApiPort);
}
