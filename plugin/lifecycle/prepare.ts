import { type ImageTiming, prepareHost } from "../host/prepare.js";
import { founder } from "../kubeadm/init.js";
import { note, type ClusterNode } from "../cluster/cluster.js";
import { hostSpec } from "../kubeadm/host-spec.js";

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

/** A machine that runs kubeadm next pulls its images meanwhile. One that has to wait for the first master pulls now. */
export function imageTiming({ cluster, member }: ClusterNode): ImageTiming {
  const { initialised, initOn } = cluster.record;
  if (initialised) return member.role === "worker" ? "with-kubeadm" : "now";
  const [master] = cluster.nodes("master");
  return member.address === (initOn ?? (master && founder(master))) ? "with-kubeadm" : "gently";
}
