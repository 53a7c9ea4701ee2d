import { adminKubeconfig } from "../../plugin/access/admin.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import { secretName } from "../../plugin/secrets/cluster-secrets.js";
import type { Context } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";

/** Returns the admin's kubeconfig. It works while no machine answers. */
export default async function kubeconfig(ctx: Context): Promise<{ kubeconfig: string }> {
  const cluster = await clusterOf(ctx);
  if (ctx.workflow !== "inspect") {
    throw new KubewrightError({
      code: "not-for-workflows",
      message: "A workflow cannot return the admin's kubeconfig, since Cloudify puts results into events.",
      advice: `Read the secret ${secretName(cluster, "kubeconfig")}.`,
    });
  }
  const { server } = ctx.inputs;
  return { kubeconfig: await adminKubeconfig(cluster, typeof server === "string" ? server : "") };
}
