import * as z from "zod";
import { saveLocally } from "../../plugin/access/local-file.js";
import { supportArchive } from "../../plugin/access/logs.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { parseSettings } from "../../plugin/settings/parse.js";

const inputs = z.object({ file: z.string().min(1, "must name the archive") });

/** Collects a support archive, with secrets removed. It changes no machine. */
export default async function logs(ctx: Context): Promise<{ file: string; missing: string[] }> {
  const { file } = parseSettings(inputs, ctx.inputs);
  const { archive, missing } = await supportArchive(await clusterOf(ctx));
  return { file: saveLocally(file, archive), missing };
}
