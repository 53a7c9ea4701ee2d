/** The checks behind `check_status`. Cloudify takes an error for unhealthy. */
import type { Cluster } from "../cluster/cluster.js";
import { attemptOnMaster, printJson, unlessApiDown } from "../kubernetes/kubectl.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { requireApi } from "../kubeadm/control-plane.js";
import { networkObjects } from "../networks/setup.js";
import { lastLines } from "../ssh/redact.js";
import { lines, type Script, sh } from "../ssh/shell.js";

export function unhealthy(reason: string, host?: string): KubewrightError {
  return new KubewrightError({ code: "unhealthy", host, message: reason });
}

/** Throws `unhealthy` if the script fails. An API that is down does not count, since the Cluster's check reports that. */
export async function checkInCluster(cluster: Cluster, what: string, script: Script): Promise<void> {
  // An API server without etcd keeps any other request waiting for a minute.
  const guarded = lines([requireApi, script]);
  const outcome = await unlessApiDown(attemptOnMaster(cluster, `check ${what}`, guarded, { patienceSeconds: 0 }));
  if (outcome && outcome.code !== 0) throw unhealthy(`${what}: ${lastLines(outcome.stderr, 2)}`);
}

/** Unhealthy when one of the network's objects is missing. */
export async function checkNetworkObjects(cluster: Cluster): Promise<void> {
  const items = await networkObjects(cluster);
  if (items.length === 0) return;
  const script = sh`${printJson({ apiVersion: "v1", kind: "List", items })} | kubectl get -o name -f -`;
  await checkInCluster(cluster, "the network", script);
}

export function lacksNetworkObjects(cluster: Cluster): Promise<boolean> {
  return checkNetworkObjects(cluster).then(
    () => false,
    (error: unknown) => isKubewrightError(error, "unhealthy"),
  );
}
