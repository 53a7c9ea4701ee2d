/** The secrets through which a cluster is reached and joined. Their names are shared by all deployments of a manager. */
import { KubewrightError } from "../errors.js";
import type { Cluster } from "../cluster/cluster.js";

const NAMES = [
  "kubernetes_master_ip",
  "kubernetes_master_port",
  "bootstrap_token",
  "bootstrap_hash",
  "kubeconfig",
  "network_token",
  "first_encryption_key",
] as const;
const OWNER = "kubewright_owner";

type Name = (typeof NAMES)[number];

export function secretName({ settings }: Cluster, name: Name | typeof OWNER): string {
  return settings.secret_prefix + name;
}

export const publishedSecrets = (prefix: string): string[] => [...NAMES, OWNER].map((name) => prefix + name);

export function readSecret(cluster: Cluster, name: Name): Promise<string | undefined> {
  return cluster.ctx.secrets.get(secretName(cluster, name));
}

/** The values of the cluster's tokens, which must not appear in anything that is passed on. */
export async function readTokens(cluster: Cluster): Promise<string[]> {
  const tokens = NAMES.filter((name) => name.endsWith("_token")).map((name) => readSecret(cluster, name));
  return (await Promise.all(tokens)).filter((value) => value !== undefined);
}

export function writeSecret(cluster: Cluster, name: Name, value: string): Promise<void> {
  return cluster.ctx.secrets.set(secretName(cluster, name), value);
}

function taken(by: string): KubewrightError {
  return new KubewrightError({
    code: "secrets-taken",
    message: `This cluster's secrets would overwrite ${by}.`,
    advice: 'Give this deployment its own secret_prefix, such as "staging_". No machine was changed.',
    input: "secret_prefix",
  });
}

export async function checkSecretsFree(cluster: Cluster): Promise<void> {
  const owner = await cluster.ctx.secrets.get(secretName(cluster, OWNER));
  if (owner === cluster.ctx.deploymentId) return;
  if (owner !== undefined) throw taken(`those of the deployment ${owner}`);
  for (const name of NAMES) {
    if ((await readSecret(cluster, name)) !== undefined) throw taken(`the secret ${secretName(cluster, name)}`);
  }
}

export async function claimSecrets(cluster: Cluster): Promise<void> {
  await checkSecretsFree(cluster);
  const created = await cluster.ctx.secrets.create(secretName(cluster, OWNER), cluster.ctx.deploymentId);
  if (!created) await checkSecretsFree(cluster);
}

export async function releaseSecrets(cluster: Cluster): Promise<void> {
  const { secrets, deploymentId } = cluster.ctx;
  if ((await secrets.get(secretName(cluster, OWNER))) !== deploymentId) return;
  for (const name of [...NAMES, OWNER] as const) await secrets.delete(secretName(cluster, name));
}
