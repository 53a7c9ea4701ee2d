import * as z from "zod";
import { clusterOf, type Place } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import type { VerifyReport } from "../../plugin/report.js";
import { parseSettings } from "../../plugin/settings/parse.js";
import { words } from "../../plugin/settings/values.js";
import { verifyError } from "../../plugin/verify/report.js";
import { verifyReport } from "../../plugin/verify/verify.js";

/** Tries a pod on every node. As a workflow it fails unless all pass; the CLI reads the report instead. */
export default async function verify(ctx: Context): Promise<VerifyReport> {
  const cluster = await clusterOf(ctx);
  const { machines } = parseSettings(z.object({ machines: words }), ctx.inputs);
  const all = cluster.places();
  if (all.length === 0) {
    throw new KubewrightError({ code: "not-installed", message: "It has no nodes.", advice: "Run install first." });
  }
  const named = (given: string): Place | undefined =>
    all.find(({ member }) => member.address === given || member.name === given.toLowerCase());
  const unknown = machines.filter((given) => !named(given));
  if (unknown.length > 0) {
    throw new KubewrightError({
      code: "bad-setting",
      message: `Not among the cluster's machines: ${unknown.join(", ")}.`,
      advice: "Give each by its address or its Node's name.",
    });
  }
  const chosen = machines.length === 0 ? all : [...new Set(machines.flatMap((given) => named(given) ?? []))];
  const report = await verifyReport(cluster, chosen);
  if (ctx.workflow === "inspect") return report;
  const error = verifyError(report);
  if (error) throw error;
  for (const { address, detail } of report.nodes) ctx.logger.info(`${address}: ${detail}`);
  return report;
}
