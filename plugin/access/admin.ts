import yaml from "js-yaml";
import type { Cluster } from "../cluster/cluster.js";
import { readSecret, secretName } from "../secrets/cluster-secrets.js";
import { KubewrightError } from "../errors.js";
import { toYaml } from "../settings/kubeadm-documents.js";
import { isBalanced } from "../endpoints/endpoints.js";
import { masterToPublish } from "../kubeadm/cluster-endpoint.js";
import { withServer } from "../kubernetes/kubeconfig.js";
import { apiUrl } from "../settings/ranges.js";
import { renewedKubeconfig, secondsLeftOf } from "../kubeadm/stored-kubeconfig.js";

/** With `server`, the API is reached at another URL, and verified by a name that every API certificate has. */
export async function adminKubeconfig(cluster: Cluster, server = ""): Promise<string> {
  if (server && !(server.startsWith("https://") && URL.canParse(server))) {
    throw new KubewrightError({
      code: "bad-setting",
      message: `server: "${server}" is not an https URL.`,
      advice: "Give it as https://HOST:PORT.",
    });
  }
  // Before install, a secret of that name can only be another deployment's.
  const stored = cluster.record.initialised ? await readSecret(cluster, "kubeconfig") : undefined;
  const text = (await renewedKubeconfig(cluster)) ?? stored;
  if (text === undefined) {
    throw new KubewrightError({
      code: "no-kubeconfig",
      message: `This deployment has no kubeconfig in the secret ${secretName(cluster, "kubeconfig")}.`,
      advice: cluster.settings.existing ? "Ask the cluster's owner for one." : "Run install first.",
    });
  }
  if ((secondsLeftOf(text) ?? 0) < 0)
    cluster.ctx.logger.warn("The kubeconfig's certificate has expired, and no master has a newer one. See the status.");
  if (!server && !isBalanced(cluster)) return text;
  if (!server) {
    // The published master may have failed since the last workflow.
    const answering = await masterToPublish(cluster, { patienceSeconds: 0 }).catch(() => undefined);
    return answering ? withServer(text, apiUrl(answering.host, answering.port)) : text;
  }
  const config = yaml.load(text) as { clusters: { cluster: object }[] };
  for (const entry of config.clusters) Object.assign(entry.cluster, { server, "tls-server-name": "kubernetes" });
  return toYaml([config]);
}
