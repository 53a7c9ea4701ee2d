import * as z from "zod";
import { readReleases } from "../../plugin/addons/releases.js";
import { clusterOf, nodesNamed } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { verifyError, type VerifyReport } from "../../plugin/report.js";
import { parseSettings } from "../../plugin/settings/parse.js";
import { words } from "../../plugin/settings/values.js";
import { verifyReport } from "../../plugin/verify/verify.js";
import { serviceChecks } from "../../plugin/verify/services.js";
import { hardeningChecks } from "../../plugin/verify/hardening.js";

/** Tries a pod on every node, and then the cluster services. As a workflow it fails unless all pass; the CLI reads the report instead. */
export default async function verify(ctx: Context): Promise<VerifyReport> {
  const cluster = await clusterOf(ctx);
  const { machines } = parseSettings(z.object({ machines: words }), ctx.inputs);
  if (cluster.nodes().length === 0) {
    throw new KubewrightError({ code: "not-installed", message: "It has no nodes.", advice: "Run install first." });
  }
  const [report, hardening] = await Promise.all([
    verifyReport(cluster, nodesNamed(cluster, machines)),
    machines.length === 0 ? hardeningChecks(cluster) : [],
  ]);
  const releases = machines.length === 0 ? await readReleases(cluster) : undefined;
  if (releases) report.releases = releases;
  // Where no node works, the services have nothing to add.
  const someWork = report.nodes.some(({ result }) => result === "passed" || result === "skipped");
  if (machines.length === 0 && someWork) report.services = [...(await serviceChecks(cluster)), ...hardening];
  if (ctx.workflow === "inspect") return report;
  const error = verifyError(report);
  if (error) throw error;
  for (const { address, detail } of report.nodes) ctx.logger.info(`${address}: ${detail}`);
  for (const { name, detail } of report.services ?? []) ctx.logger.info(`${name}: ${detail}`);
  return report;
}
