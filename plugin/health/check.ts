/** The checks behind `check_status`. Cloudify takes an error for unhealthy. */
import type { Cluster } from "../cluster/cluster.js";
import { attemptOnMaster, printJson, unlessApiDown } from "../kubernetes/kubectl.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { requireApi } from "../kubeadm/control-plane.js";
import { describeRelease } from "../helm/release.js";
import { releaseDamage } from "../kubernetes/applied/release-plan.js";
import { networkOf } from "../networks/networks.js";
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

/** Unhealthy when one of the network's objects is missing, or its Helm release is not deployed. */
export async function checkNetworkObjects(cluster: Cluster): Promise<void> {
  const items = await networkObjects(cluster);
  const release = await networkOf(cluster.settings).chart?.(cluster);
  if (release) {
    // An API that is down must not keep the check waiting.
    const ready = await unlessApiDown(
      attemptOnMaster(cluster, "check the network", requireApi, { patienceSeconds: 0 }),
    );
    const damage = ready && (await unlessApiDown(releaseDamage(cluster, "network", release)));
    if (damage) throw unhealthy(`the network's ${describeRelease(release)}: ${damage}`);
  }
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
