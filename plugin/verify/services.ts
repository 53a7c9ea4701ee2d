/** Proves each cluster service that is on, and the scheduled backups. */
import { servicesOn } from "../addons/services.js";
import { sendsBackups } from "../backup/backup-timer.js";
import { verifyBackups } from "../backup/report.js";
import type { Cluster } from "../cluster/cluster.js";
import { isKubewrightError } from "../errors.js";
import type { ServiceCheck } from "../report.js";

/** Long enough for a small image to be pulled, and for metrics-server to measure a new node twice. */
const PROBE_SECONDS = 60;

/** A check that cannot run has the result `unknown`. */
export async function serviceChecks(cluster: Cluster): Promise<ServiceCheck[]> {
  const backups = sendsBackups(cluster) ? [{ name: "backup", verify: verifyBackups }] : [];
  return Promise.all(
    [...servicesOn(cluster), ...backups].map(async (service): Promise<ServiceCheck> => {
      try {
        return { name: service.name, ...(await service.verify(cluster, PROBE_SECONDS)) };
      } catch (error) {
        if (!isKubewrightError(error)) throw error;
        const result = error.code === "kubectl-failed" ? "failed" : "unknown";
        return { name: service.name, result, detail: `The check could not run: ${error.problem.message}` };
      }
    }),
  );
}
