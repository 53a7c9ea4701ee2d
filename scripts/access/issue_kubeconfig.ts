import { issueKubeconfig, parseKubeconfigRequest } from "../../plugin/access/issue.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";

/** Stores, as a secret, a kubeconfig for a named user. It grants no rights: role bindings do. */
export default async function issue(ctx: Context): Promise<{ secret: string; expires: string }> {
  const cluster = await clusterOf(ctx);
  const request = parseKubeconfigRequest(ctx.inputs, cluster.settings.secret_prefix);
  const expires = (await issueKubeconfig(cluster, request)).toISOString();
  ctx.logger.info(`Issued to ${request.user} until ${expires}. Read it with: kubewright secrets get ${request.secret}`);
  return { secret: request.secret, expires };
}
