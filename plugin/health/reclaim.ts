import * as z from "zod";
import { fenceReturnedMasters } from "../backup/old-masters.js";
import type { Cluster } from "../cluster/cluster.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { syncFence } from "../kubernetes/fence.js";
import { isNamed } from "../cluster/named.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { KubewrightError } from "../errors.js";
import { readFacts } from "../host/checks/facts.js";
import { releaseHost } from "../host/release.js";
import { resetNode } from "../kubeadm/reset.js";
import { parseSettings } from "../settings/parse.js";
import { words } from "../settings/values.js";
import { statusOf } from "./status.js";

/** Makes spares of the replaced machines that answer. Only one that still has our marker is wiped. */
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
  if (chosen.some(({ role }) => role === "master") && !(await statusOf(cluster)).healthy) {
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
    const silence = await host.probe();
    if (silence) {
      silent.push(`${address}: ${silence}`);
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
