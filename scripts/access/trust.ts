import * as z from "zod";
import { clusterOf, isNamed } from "../../plugin/cluster/cluster.js";
import { membersOf } from "../../plugin/cluster/record.js";
import type { Context } from "../../plugin/context.js";
import { parseSettings } from "../../plugin/settings/parse.js";
import { trustMachine } from "../../plugin/ssh/trust.js";

/** Records the host key that a rebuilt machine or bastion has now. */
export default async function trust(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const { machine, fingerprint } = parseSettings(
    z.object({ machine: z.string().min(1), fingerprint: z.string() }),
    ctx.inputs,
  );
  const listed = cluster.pools.flatMap((pool) => pool.machines);
  const named = [...membersOf(cluster.record), ...cluster.record.replaced].find((each) => isNamed(each, [machine]));
  const trusted = await trustMachine(ctx, cluster.machine(named?.address ?? machine), fingerprint || undefined, listed);
  ctx.logger.info(`${machine} is now known by the host key ${trusted}`);
}
