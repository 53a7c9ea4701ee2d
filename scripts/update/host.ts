import { clusterNodeOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { hostSteps } from "../../plugin/update/host.js";
import { updateInTurn } from "../../plugin/update/turn.js";

/** Configures the machine again, in its turn. Pods keep running while containerd restarts. */
export default async function update(ctx: Context): Promise<void> {
  await updateInTurn(await clusterNodeOf(ctx), hostSteps);
}
