import { restoreWorker } from "../../plugin/backup/machines.js";
import { partIn } from "../../plugin/backup/restoration.js";
import type { Context } from "../../plugin/context.js";

/** Turns a running worker to the restored control plane, or joins it anew. */
export default async function restore(ctx: Context): Promise<void> {
  const part = await partIn(ctx);
  if (part) await restoreWorker(part.node, part.plan);
}
