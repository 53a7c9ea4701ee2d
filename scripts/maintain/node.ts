import { clusterNodeOf, isNamed } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { parseSettings } from "../../plugin/settings/parse.js";
import { awaitPeers, drainUnlessAlone, returnToService } from "../../plugin/update/downtime.js";
import { inRollingTurn } from "../../plugin/update/rolling.js";
import { maintenanceSchema, rebootHost, runCommand } from "../../plugin/upkeep/maintain.js";

/** Drains this node in its turn, runs the command, reboots if asked, and takes it back into service. */
export default async function maintain(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  const { plan, command, reboot, machines } = parseSettings(maintenanceSchema, ctx.inputs);
  if (plan || !isNamed(node.member, machines)) return;
  await inRollingTurn(node, "maintain", async () => {
    await awaitPeers(node);
    await drainUnlessAlone(node);
    if (command) await runCommand(node.host, command);
    if (reboot) await rebootHost(node.host);
    await returnToService(node);
  });
}
