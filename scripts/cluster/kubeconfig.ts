import { adminKubeconfig } from "../../plugin/access/admin.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";

/** Returns the admin's kubeconfig. It needs no machine. */
export default async function kubeconfig(ctx: Context): Promise<{ kubeconfig: string }> {
  const { server } = ctx.inputs;
  return { kubeconfig: await adminKubeconfig(await clusterOf(ctx), typeof server === "string" ? server : "") };
}
