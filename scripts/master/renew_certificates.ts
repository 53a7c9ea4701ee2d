import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { renewCertificates } from "../../plugin/upkeep/certificates.js";

/** Renews this master's certificates in its turn, and restarts its control plane. */
export default async function renewCertificatesOperation(ctx: Context): Promise<void> {
  await renewCertificates(await clusterNodeOf(ctx));
}
