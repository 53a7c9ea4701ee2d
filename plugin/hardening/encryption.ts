/** Whether a cluster's Secrets are encrypted with kubewright's key, and whether they should be. */
import type { Cluster } from "../cluster/cluster.js";
import { readSecret, secretName, writeSecret } from "../secrets/cluster-secrets.js";
import { type Script, sh } from "../ssh/shell.js";
import { flagList, foreignFlags, printFlag, type View } from "./flags.js";
import { hasKeyFile, KEY_FILE, keyringOf, newKey, parseKeyring, renderKeyring, writeKeyring } from "./keyring.js";

export const CONFIG_FLAG = "encryption-provider-config";

/** With the second flag, the API server reads the file again every minute, so that a new key needs no restart. */
export const ENCRYPTION_FLAGS = flagList({ [CONFIG_FLAG]: KEY_FILE, [`${CONFIG_FLAG}-automatic-reload`]: "true" });

/** On a master, fails if its key file is lost. Its API server shows no sign of that until it restarts. */
export const keyIsOnDisk: Script = sh`{ [ "$(${printFlag("apiServer", CONFIG_FLAG)})" != ${KEY_FILE} ] || ${hasKeyFile}; }`;

export const KEY_LOST = `The key to the Secrets, ${KEY_FILE}, is missing or damaged on this master.`;

/** For a master that others take the key from, or that must keep it when another is reset. */
export const requireKey: Script = sh`${keyIsOnDisk} || { echo ${`${KEY_LOST} Copy it from another master.`} >&2; exit 1; }`;

/** The path of an EncryptionConfiguration that the user or an adopted cluster brings. */
export function foreignEncryption(cluster: View): string | undefined {
  const path = foreignFlags(cluster)[CONFIG_FLAG];
  return path && path !== KEY_FILE ? path : undefined;
}

export function wantsEncryption(cluster: View): boolean {
  const { settings, record } = cluster;
  if (settings.existing || foreignEncryption(cluster)) return false;
  if (settings.encrypt_secrets !== "auto") return settings.encrypt_secrets;
  return record.encrypted ?? !record.initialised;
}

/** Whether the API servers get the key file. Once there is data, the record decides that, and no input does. */
export function usesKeyFile(cluster: View): boolean {
  return cluster.record.encrypted ?? (!cluster.record.initialised && wantsEncryption(cluster));
}

/**
 * Writes a new cluster's key. A reset does not empty an external etcd, so there each attempt at `kubeadm init` must
 * use the same key, which waits among the secrets until one has succeeded.
 */
export async function writeFirstKey(cluster: Cluster): Promise<Script | undefined> {
  if (!usesKeyFile(cluster)) return undefined;
  if (cluster.settings.external_etcd.endpoints.length === 0) return writeKeyring(keyringOf(newKey()));
  const keyring = parseKeyring((await readSecret(cluster, "first_encryption_key")) ?? "") ?? keyringOf(newKey());
  await writeSecret(cluster, "first_encryption_key", renderKeyring(keyring));
  return writeKeyring(keyring);
}

export async function forgetFirstKey(cluster: Cluster): Promise<void> {
  if (cluster.settings.external_etcd.endpoints.length > 0)
    await cluster.ctx.secrets.delete(secretName(cluster, "first_encryption_key"));
}
