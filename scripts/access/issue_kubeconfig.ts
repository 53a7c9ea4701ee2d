import { issueKubeconfig, parseWish } from "../../plugin/access/issue.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";

/** Stores, as a secret, a kubeconfig for a named user. It grants no rights: role bindings do. */
export default async function issue(ctx: Context): Promise<{ secret: string; expires: string }> {
  const cluster = await clusterOf(ctx);
  const wish = parseWish(ctx.inputs, cluster.settings.secret_prefix);
  const expires = (await issueKubeconfig(cluster, wish)).toISOString();
  ctx.logger.info(`Issued to ${wish.user} until ${expires}. Read it with: kubewright secrets get ${wish.secret}`);
  return { secret: wish.secret, expires };
}
