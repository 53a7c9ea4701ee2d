/** The keys that all masters share. They travel over SSH, so no certificate key is needed and none can expire. */
import { createHash, X509Certificate } from "node:crypto";
import { type Script, sh } from "../ssh/shell.js";

export const PKI = "/etc/kubernetes/pki";

export const SHARED_PKI = [
  "ca.crt",
  "ca.key",
  "sa.key",
  "sa.pub",
  "front-proxy-ca.crt",
  "front-proxy-ca.key",
  "etcd/ca.crt",
  "etcd/ca.key",
];

/** The pin that `--discovery-token-ca-cert-hash` takes. */
export function caHash(certificate: string): string {
  const key = new X509Certificate(certificate).publicKey.export({ type: "spki", format: "der" });
  return `sha256:${createHash("sha256").update(key).digest("hex")}`;
}

/** Prints those of the files that exist, for `parseFiles`. */
export function printFiles(folder: string, names: string[]): Script {
  return sh`for name in ${names}; do
    if [ -f ${folder}/"$name" ]; then printf 'file %s ' "$name"; base64 <${folder}/"$name" | tr -d '\n'; echo; fi
  done`;
}

export function parseFiles(output: string): Record<string, string> {
  const found = [...output.matchAll(/^file (\S+) (\S*)$/gm)];
  return Object.fromEntries(found.map(([, name = "", data = ""]) => [name, Buffer.from(data, "base64").toString()]));
}
