/** Finds the inputs that contradict `encrypt_secrets`, `audit` or `oidc`. */
import type { ConfigFault } from "../settings/kubeadm-inputs.js";
import { auditLogPath, logFolder, POLICY_FILE } from "./audit.js";
import { foreignEncryption } from "./encryption.js";
import { foreignFlags, ownFlags, type View } from "./flags.js";
import { KEY_FILE } from "./keyring.js";
import { OIDC_CA_FILE } from "./oidc.js";

export function hardeningFaults(cluster: View): ConfigFault[] {
  const { encrypt_secrets, audit, oidc, extra_files } = cluster.settings;
  const faults: ConfigFault[] = [];
  const refuse = (input: string, message: string): void => void faults.push({ input, message });
  const foreign = foreignEncryption(cluster);
  if (encrypt_secrets === true && foreign)
    refuse(
      "encrypt_secrets",
      `It is true, but the API server has the encryption configuration ${foreign}. Remove one.`,
    );
  if (oidc.issuer_url && foreignFlags(cluster)["authentication-config"])
    refuse("oidc", "The API server takes no OIDC flags beside authentication-config. Name the provider in that file.");
  if (audit && audit.policy_file && ownFlags(cluster.settings, "apiServer")["audit-policy-file"])
    refuse("audit", "Both policy_file and the API server's flag audit-policy-file name a policy. Remove one.");
  const log = auditLogPath(cluster.settings) ?? "";
  if (audit && log !== "-" && !logFolder(log))
    refuse("audit", `The flag audit-log-path is "${log}". Give an absolute path in a folder, or remove the flag.`);
  for (const { path } of extra_files) {
    if ([KEY_FILE, POLICY_FILE, OIDC_CA_FILE].includes(path))
      refuse("extra_files", `kubewright writes ${path} itself. Choose another path.`);
  }
  return faults;
}
