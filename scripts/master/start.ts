import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import { isTakingOver, withLock } from "../../plugin/kubernetes/lock.js";
import { spreadDns } from "../../plugin/kubernetes/readiness.js";
import { startNode } from "../../plugin/lifecycle/service.js";
import type { Context } from "../../plugin/context.js";
import { verifyStarted } from "../../plugin/verify/verify.js";
import { awaitHardening } from "../../plugin/verify/hardening.js";
import { machineSteps } from "../../plugin/update/node.js";
import { updateInTurn } from "../../plugin/update/turn.js";

/** Labels the master, undoes a stop, and verifies it. */
export default async function start(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  const { cluster } = node;
  if (isTakingOver(cluster)) return;
  await withLock(cluster, async () => {
    await startNode(node);
    if (ctx.workflow === "scale" && cluster.settings.dns_enabled) await spreadDns(cluster);
    // An OIDC provider that is away must not keep a stopped or restored cluster from starting.
    if (ctx.workflow === "scale" || !cluster.record.networkApplied) {
      // An install that failed here is run again with corrected inputs, which the API server has yet to get.
      await awaitHardening(node, () => updateInTurn(node, machineSteps));
    }
    await verifyStarted(node);
  });
}
