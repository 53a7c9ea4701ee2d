/** Refuses a restore after which no API server could read the Secrets. */
import type { Manifest } from "../backup/archive.js";
import { KubewrightError } from "../errors.js";
import { CONFIG_FLAG, foreignEncryption } from "../hardening/encryption.js";
import type { View } from "../hardening/flags.js";

/** A backup holds an EncryptionConfiguration of the user's only if its API server had the flag that names it. */
export function checkSecretsReadable(restored: View, { files }: Pick<Manifest, "files">): void {
  if (restored.record.encrypted || foreignEncryption(restored)) return;
  const path = Object.keys(files).find((each) => /\bkind"?\s*:\s*["']?EncryptionConfig/.test(atob(files[each]!)));
  if (!path) return;
  throw new KubewrightError({
    code: "keys-missing",
    message: `The backup's Secrets are encrypted under ${path}, and the inputs name no encryption configuration.`,
    advice: `Set ${CONFIG_FLAG} in api_server_args, and supply the file by extra_files unless it is in /etc/kubernetes/pki. No machine was changed.`,
    input: "api_server_args",
  });
}
