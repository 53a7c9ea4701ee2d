/** A cluster that was made elsewhere, and that this deployment only adds workers to. */
import { KubewrightError } from "../errors.js";
import { readKubeconfig } from "../kubernetes/kubeconfig.js";
import { caHash } from "../kubeadm/pki.js";
import { poolInput } from "../settings/node.js";
import type { Cluster } from "../cluster/cluster.js";
import { type ClusterRecord, membersOf } from "../cluster/record.js";
import { readSecret, secretName } from "../secrets/cluster-secrets.js";
import { pastedJoinCommand } from "../kubeadm/ticket.js";

/** Only the API can label a Node, or make the viewer's account. */
function refuseWhatNeedsKubeconfig(cluster: Cluster): void {
  const inputs = cluster.pools.flatMap(({ settings: { labels, userKubeconfig }, ...pool }) => [
    ...(Object.keys(labels).length > 0 ? [poolInput(pool, "labels")] : []),
    ...(pool.machines.some((machine) => machine.labels) ? [`the labels in ${poolInput(pool, "hosts")}`] : []),
    ...(userKubeconfig ? [poolInput(pool, "user_kubeconfig")] : []),
  ]);
  if (inputs.length === 0) return;
  throw new KubewrightError({
    code: "kubeconfig-needed",
    message: `${inputs.join(" and ")} cannot be applied without the cluster's kubeconfig.`,
    advice:
      `Store it as the secret ${secretName(cluster, "kubeconfig")}. Labels can also go in the kubelet's argument ` +
      "node-labels. No machine was changed.",
    input: inputs[0],
  });
}

/** The cluster's endpoint and CA: from the join command, else the kubeconfig, else the stored secrets. */
export async function locateExisting(
  cluster: Cluster,
  { joined = membersOf(cluster.record).some((member) => member.joined) } = {},
): Promise<Pick<ClusterRecord, "endpoint" | "caHashes" | "caCertificate">> {
  const pasted = await pastedJoinCommand(cluster);
  const text = await readSecret(cluster, "kubeconfig");
  const kubeconfig = text === undefined ? undefined : readKubeconfig(text);
  const kubeconfigName = secretName(cluster, "kubeconfig");
  if (kubeconfig) {
    const hash = caHash(kubeconfig.caCertificate);
    if (pasted && !pasted.caCertHashes.includes(hash)) {
      throw new KubewrightError({
        code: "cannot-join",
        message: `The join command and the secret ${kubeconfigName} belong to different clusters.`,
        advice: "Give this deployment its own secret_prefix.",
      });
    }
    const { host, port } = pasted ?? kubeconfig.endpoint;
    return { endpoint: { host, port }, caCertificate: kubeconfig.caCertificate, caHashes: [hash] };
  }
  // Workers that have joined already must stay operable.
  if (!joined) refuseWhatNeedsKubeconfig(cluster);
  cluster.ctx.logger.warn(
    `Without the secret ${kubeconfigName}, kubewright cannot make tokens, set labels or delete Nodes.`,
  );
  const host = pasted?.host ?? (await readSecret(cluster, "kubernetes_master_ip"));
  const port = pasted?.port ?? Number(await readSecret(cluster, "kubernetes_master_port"));
  const caHashes = pasted?.caCertHashes ?? (await readSecret(cluster, "bootstrap_hash"))?.split(",") ?? [];
  if (host && port && caHashes.length > 0) return { endpoint: { host, port }, caHashes };
  throw new KubewrightError({
    code: "cannot-join",
    message: "The cluster's address or the hash of its CA is unknown, and a join always verifies the CA.",
    advice:
      "Store the output of `kubeadm token create --print-join-command` as a secret, and name it in join_command_secret.",
  });
}
