/** The secrets that hold issued kubeconfigs. No engine can list secrets for an operation, so the record names them. */
import type { Cluster } from "../cluster/cluster.js";

/** How such a secret starts. The user's name follows. */
export const issuedBy = ({ ctx }: Cluster): string => `# Issued by the deployment ${ctx.deploymentId} to `;

export async function noteIssued(cluster: Cluster, secret: string): Promise<void> {
  await cluster.change((record) => void (record.issued = [...new Set([...(record.issued ?? []), secret])]));
}

/** A secret that has been given other content since is no longer ours. */
export async function deleteIssuedKubeconfigs(cluster: Cluster): Promise<void> {
  const { secrets } = cluster.ctx;
  for (const name of cluster.record.issued ?? []) {
    if ((await secrets.get(name))?.startsWith(issuedBy(cluster))) await secrets.delete(name);
  }
}
