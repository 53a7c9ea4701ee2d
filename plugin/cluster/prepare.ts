import { prepareHost } from "../host/prepare.js";
import type { Place } from "./cluster.js";
import { hostSpec } from "./spec.js";

/** Installs and configures what a node needs. The first machine fixes the package version for all. */
export async function prepareMachine({ cluster, hostId, member, pool, host }: Place): Promise<void> {
  await cluster.ctx.updateTarget(hostId, (properties) => void (properties.ip = member.address));
  const { packageVersion } = await prepareHost(cluster.ctx, host, hostSpec(cluster, pool));
  const current = packageVersion?.startsWith(`${cluster.settings.kubernetes_version}-`);
  if (current && packageVersion !== cluster.record.packageVersion) {
    await cluster.change((record) => void (record.packageVersion = packageVersion));
  }
}
