import { restoreMaster } from "../../plugin/backup/machines.js";
import { partIn } from "../../plugin/backup/restoration.js";
import type { Context } from "../../plugin/context.js";

/** Starts the control plane on the restored data, or joins the master that has. */
export default async function restore(ctx: Context): Promise<void> {
  const part = await partIn(ctx);
  if (part) await restoreMaster(part.node, part.plan);
}
