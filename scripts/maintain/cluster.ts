import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { parseSettings } from "../../plugin/settings/parse.js";
import { checkCanDrain, checkFitForUpkeep } from "../../plugin/update/downtime.js";
import { chosenNodes, maintenanceLosses, maintenanceSchema } from "../../plugin/upkeep/maintain.js";

/** Checks that machines can be taken down in turn, and says which will be. */
export default async function maintain(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const { plan, command, reboot } = parseSettings(maintenanceSchema, ctx.inputs);
  const chosen = chosenNodes(cluster).map(({ member }) => member);
  await checkCanDrain(cluster);
  await checkFitForUpkeep(cluster);
  for (const loss of await maintenanceLosses(cluster)) ctx.logger.warn(loss);
  const steps = ["drain", command && "run the command", reboot && "reboot", "uncordon"].filter(Boolean).join(", ");
  for (const { address } of chosen) ctx.logger.info(`${address}: ${plan ? "would" : "will"} ${steps}`);
  if (reboot && chosen.some(({ role }) => role === "master") && cluster.nodes("master").length < 3) {
    ctx.logger.warn("With fewer than three masters, the API is away while one reboots.");
  }
}
