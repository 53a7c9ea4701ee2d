import { once } from "node:events";
import * as z from "zod";
import { adminKubeconfig } from "../../plugin/access/admin.js";
import { saveLocally } from "../../plugin/access/local-file.js";
import { openTunnel, routesToApi } from "../../plugin/kubernetes/tunnel.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { parseSettings } from "../../plugin/settings/parse.js";

const inputs = z.object({
  port: z.coerce.number().int().min(0).max(65535),
  kubeconfig_file: z.string().min(1, "must name a file"),
});

/** Forwards a local port to the API, with a kubeconfig to match, until it is cancelled. */
export default async function tunnel(ctx: Context): Promise<void> {
  const { port, kubeconfig_file: path } = parseSettings(inputs, ctx.inputs);
  const cluster = await clusterOf(ctx);
  // This fails before any machine is contacted if there is no kubeconfig.
  await adminKubeconfig(cluster);
  const opened = await openTunnel(routesToApi(cluster), port, ctx.logger);
  try {
    const url = `https://127.0.0.1:${opened.port}`;
    const file = saveLocally(path, await adminKubeconfig(cluster, url));
    ctx.logger.info(`The tunnel is open at ${url} until Ctrl-C. Try: kubectl --kubeconfig ${file} get nodes`);
    if (!ctx.signal.aborted) await once(ctx.signal, "abort");
  } finally {
    await opened.close();
  }
}
