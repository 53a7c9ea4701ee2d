import { deleteIssuedKubeconfigs } from "../../plugin/access/issued.js";
import { removeAbandoned } from "../../plugin/lifecycle/abandoned.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { membersOf } from "../../plugin/cluster/record.js";
import { mayRemove } from "../../plugin/lifecycle/removal.js";
import { releaseSecrets } from "../../plugin/secrets/cluster-secrets.js";
import type { Context } from "../../plugin/context.js";

/** Releases the secrets and forgets the cluster. */
export default async function remove(ctx: Context): Promise<void> {
  if (!mayRemove(ctx)) return;
  const cluster = await clusterOf(ctx);
  await removeAbandoned(cluster);
  await deleteIssuedKubeconfigs(cluster);
  if (!cluster.settings.existing) await releaseSecrets(cluster);
  for (const { address } of [...membersOf(cluster.record), ...cluster.record.replaced]) {
    ctx.logger.warn(
      `${address} was left as it is. Before it is used again, run \`kubeadm reset\` there and remove /etc/kubewright.`,
    );
  }
  await ctx.updateTarget(ctx.instance.id, (properties) => {
    for (const key of Object.keys(properties)) delete properties[key];
  });
}
