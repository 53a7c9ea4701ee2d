import * as z from "zod";
import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { Retry } from "../../plugin/errors.js";
import { publishMaster } from "../../plugin/kubeadm/admin.js";
import { parseSettings } from "../../plugin/settings/parse.js";
import { flag } from "../../plugin/settings/values.js";
import { awaitMaster, awaitPeers, otherMasters } from "../../plugin/update/downtime.js";
import { inRollingTurn } from "../../plugin/update/rolling.js";
import { hasExpired, mustWaitForExpired, renewAndRestart } from "../../plugin/upkeep/certificates.js";

/** Renews this master's certificates in its turn, and restarts its control plane. */
export default async function renewCertificates(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  const { host } = node;
  if (parseSettings(z.object({ plan: flag }), ctx.inputs).plan) {
    host.logger.info(`${host.address}: would renew the certificates and restart the control plane`);
    return;
  }
  if (await mustWaitForExpired(node)) throw new Retry("Waiting for the masters whose certificates have expired");
  await inRollingTurn(node, "renewal", async () => {
    // An expired master is down already. It cannot wait for the others, since quorum needs most of them renewed.
    const [expired, ...peers] = await Promise.all([node, ...otherMasters(node)].map(hasExpired));
    const peersExpired = expired && peers.includes(true);
    if (!expired) await awaitPeers(node);
    host.logger.info("Renewing the certificates");
    await renewAndRestart(node, expired, peersExpired);
    await publishMaster(node);
    if (!peersExpired) await awaitMaster(node);
  });
}
