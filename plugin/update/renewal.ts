/** What an update does about the certificates' renewal. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import type { Answers } from "../host/system/answers.js";
import { renewsItself, syncRenewalTimer } from "../kubeadm/renewal-timer.js";
import { renewedKubeconfig } from "../kubeadm/stored-kubeconfig.js";
import { secretName, writeSecret } from "../secrets/cluster-secrets.js";
import { type Step, stepIf } from "./drift.js";

/** `printed` is the output of `printRenewalDrift`. */
export function renewalTimerSteps(node: ClusterNode, printed: Answers): Step[] {
  const change = renewsItself(node)
    ? "set the timer that renews its certificates and then restarts its control plane"
    : "remove the timer that renews its certificates";
  return stepIf(printed.has("renewal_drift") ? [change] : [], () => syncRenewalTimer(node));
}

export async function kubeconfigSteps(cluster: Cluster): Promise<Step[]> {
  if (!(await renewedKubeconfig(cluster))) return [];
  const change = `store the renewed admin kubeconfig in the secret ${secretName(cluster, "kubeconfig")}`;
  return stepIf([change], async () => {
    // An earlier step may have moved the endpoint, and stored the secret anew.
    const renewed = await renewedKubeconfig(cluster);
    if (renewed) await writeSecret(cluster, "kubeconfig", renewed);
  });
}
