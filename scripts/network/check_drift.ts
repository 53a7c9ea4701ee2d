import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context, Drift } from "../../plugin/context.js";
import { driftWithLosses } from "../../plugin/update/drift.js";
import { networkSteps } from "../../plugin/update/network.js";

/** Finds how the pod network, kube-proxy and CoreDNS differ from the inputs. */
export default async function checkDrift(ctx: Context): Promise<Drift | undefined> {
  return driftWithLosses(await networkSteps(await clusterOf(ctx)));
}
