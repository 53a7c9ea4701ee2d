import * as z from "zod";
import { type Cluster, clusterOf, isNamed } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { statusOf } from "../../plugin/health/status.js";
import { readFacts } from "../../plugin/host/checks/facts.js";
import { releaseHost } from "../../plugin/host/release.js";
import { hostSpec } from "../../plugin/kubeadm/host-spec.js";
import { resetNode } from "../../plugin/kubeadm/reset.js";
import { syncFence } from "../../plugin/kubernetes/fence.js";
import { hasControl } from "../../plugin/kubernetes/kubectl.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { fenceReturnedMasters } from "../../plugin/restore/old-masters.js";
import { parseSettings } from "../../plugin/settings/parse.js";
import { words } from "../../plugin/settings/values.js";

/** Wipes replaced machines that have come back, and makes them spares. */
export default async function reclaim(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  await withLock(cluster, () => reclaimMachines(cluster));
}

/** Only a machine that still has this cluster's marker is wiped. */
export async function reclaimMachines(cluster: Cluster): Promise<void> {
  const { ctx, record } = cluster;
  const { machines } = parseSettings(z.object({ machines: words }), ctx.inputs);
  const unknown = machines.filter((given) => !record.replaced.some((member) => isNamed(member, [given])));
  if (unknown.length > 0) {
    throw new KubewrightError({
      code: "bad-setting",
      message: `Not among the replaced machines: ${unknown.join(", ")}.`,
    });
  }
  const chosen = record.replaced.filter((member) => isNamed(member, machines));
  await fenceReturnedMasters(cluster);
  if (chosen.some(({ role }) => role === "master") && !(await statusOf(cluster, 0, { withBackups: false })).healthy) {
    throw new KubewrightError({
      code: "unhealthy",
      message: "A replaced master may hold the last copy of some data, and the cluster is not healthy.",
      advice: "Heal the cluster first. No machine was changed.",
    });
  }
  const silent: string[] = [];
  for (const { address, pool: poolName } of chosen) {
    const host = cluster.host(address);
    const pool = cluster.pools.find(({ name }) => name === poolName) ?? cluster.pools[0]!;
    const unreachable = await host.probe();
    if (unreachable) {
      silent.push(`${address}: ${unreachable}`);
      continue;
    }
    if ((await readFacts(host)).marker?.cluster === record.id) {
      await resetNode(host);
      await releaseHost(host, hostSpec(cluster, pool));
    }
    await cluster.change((latest) => void (latest.replaced = latest.replaced.filter((old) => old.address !== address)));
    ctx.logger.info(`${address} is a spare again`);
  }
  if (await hasControl(cluster)) await syncFence(cluster);
  if (silent.length === 0) return;
  throw new KubewrightError({
    code: "ssh-unreachable",
    message: ["These machines were not wiped, so they still hold the cluster's keys and data.", ...silent].join("\n  "),
    advice: "Bring them back and run reclaim again, or name only the others with the parameter machines.",
  });
}
