import { restoreHost } from "../../plugin/backup/machines.js";
import { partIn } from "../../plugin/backup/restoration.js";
import type { Context } from "../../plugin/context.js";

/** Keeps a master's data and resets it, or prepares a spare. */
export default async function restore(ctx: Context): Promise<void> {
  const part = await partIn(ctx);
  if (part) await restoreHost(part.node, part.plan);
}
