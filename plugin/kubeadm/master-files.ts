/** What every master needs, also to read a snapshot: the shared keys, and the files that the API server's flags name. */
import { Answers } from "../host/system/answers.js";
import { noteCopiedFile } from "../host/system/extra-files.js";
import { PKI, SHARED_PKI } from "./pki.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { KEY_FILE } from "../hardening/keyring.js";

export const MANIFESTS = "/etc/kubernetes/manifests";
const API_SERVER = `${MANIFESTS}/kube-apiserver.yaml`;
const KEY_PATHS = SHARED_PKI.map((name) => `${PKI}/${name}`);

/** In base64, by absolute path. */
export type MasterFiles = Record<string, string>;

/** Prints `version X.Y.Z`: that of this master's API server. */
export const printVersion: Script = sh`sed -n 's/^ *image: .*:v\([0-9]*\.[0-9]*\.[0-9]*\).*/version \1/p' ${API_SERVER}`;

/**
 * Among them is --encryption-provider-config, which alone can read the Secrets in the snapshot. While encryption is
 * being turned on, a master has kubewright's key file before it has that flag.
 */
export const printMasterFiles: Script = sh`{
  printf '%s\n' ${KEY_PATHS}
  grep -qsF -e --encryption-provider-config= ${API_SERVER} || echo ${KEY_FILE}
  sed -nE 's#^ *- --[a-z-]*(-config|-config-file|-policy-file|-auth-file|oidc-ca-file)=(/.*)#\2#p' ${API_SERVER}
} | while IFS= read -r path; do
  if [ -f "$path" ]; then printf 'file %s:%s\n' "$(base64 <"$path" | tr -d '\n')" "$path"; fi
done`;

export function parseMasterFiles(output: string): MasterFiles {
  const entries = new Answers(output).all("file").map((entry) => [entry, entry.indexOf(":")] as const);
  return Object.fromEntries(entries.map(([entry, colon]) => [entry.slice(colon + 1), entry.slice(0, colon)]));
}

export function missingKeys(files: MasterFiles): string[] {
  return KEY_PATHS.filter((path) => !files[path]);
}

export function splitKeys(files: MasterFiles): { keys: MasterFiles; others: MasterFiles } {
  const select = (isKey: boolean): MasterFiles =>
    Object.fromEntries(Object.entries(files).filter(([path]) => KEY_PATHS.includes(path) === isKey));
  return { keys: select(true), others: select(false) };
}

/** Writes the files. Those that are not kubeadm's own keys are noted, so that a reset deletes them too. */
export function restoreMasterFiles(files: MasterFiles): Script {
  const writes = Object.entries(files).map(
    ([path, data]) => sh`(umask 022; mkdir -p "$(dirname ${path})")
(umask 077; printf %s ${data} | base64 -d >${path})
chmod ${path.endsWith(".crt") ? "644" : "600"} ${path}`,
  );
  return lines([...Object.keys(splitKeys(files).others).map(noteCopiedFile), ...writes]);
}
