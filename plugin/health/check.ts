/** The checks behind `check_status`. Cloudify takes an error for unhealthy. */
import type { Cluster } from "../cluster/cluster.js";
import { attemptOnMaster, unlessApiDown } from "../cluster/control.js";
import { KubewrightError } from "../errors.js";
import { requireApi } from "../kubeadm/control-plane.js";
import { lastLines } from "../ssh/redact.js";
import { lines, type Script } from "../ssh/shell.js";

export function unhealthy(reason: string, host?: string): KubewrightError {
  return new KubewrightError({ code: "unhealthy", host, message: reason });
}

/** Unhealthy if the script fails. An API that is down is the Cluster's fault, and not this part's. */
export async function checkInCluster(cluster: Cluster, what: string, script: Script): Promise<void> {
  // An API server without etcd keeps any other request waiting for a minute.
  const guarded = lines([requireApi, script]);
  const outcome = await unlessApiDown(attemptOnMaster(cluster, `check ${what}`, guarded, { patienceSeconds: 0 }));
  if (outcome && outcome.code !== 0) throw unhealthy(`${what}: ${lastLines(outcome.stderr, 2)}`);
}
