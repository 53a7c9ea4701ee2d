/** The settings of the CIS Kubernetes Benchmark 1.12 that kubeadm leaves out and that break no workload. */
import { type Script, sh } from "../ssh/shell.js";
import { type Flag, flagList, type Program, type View } from "./flags.js";

/** For TLS 1.2: forward secrecy and authenticated encryption only. The suites of TLS 1.3 cannot be chosen. */
const CIPHER_SUITES = ["ECDSA", "RSA"].flatMap((signature) =>
  ["AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305"].map(
    (cipher) => `TLS_ECDHE_${signature}_WITH_${cipher}`,
  ),
);

export const CIS_FLAGS: Record<Program, Flag[]> = {
  apiServer: flagList({ profiling: "false", "tls-cipher-suites": CIPHER_SUITES.join(",") }),
  controllerManager: flagList({ profiling: "false" }),
  scheduler: flagList({ profiling: "false" }),
};

export function wantsCis({ settings, record }: View): boolean {
  if (settings.existing) return false;
  return settings.cis_defaults === "auto" ? (record.cis ?? !record.initialised) : settings.cis_defaults;
}

export const cisKubeletSettings = (cluster: View): object =>
  wantsCis(cluster) ? { tlsCipherSuites: CIPHER_SUITES } : {};

/** kubeadm creates this file for all to read, and keeps its mode when it writes it again. */
export const restrictKubeletConfig = (cluster: View): Script | false =>
  wantsCis(cluster) && sh`[ ! -e /var/lib/kubelet/config.yaml ] || chmod 600 /var/lib/kubelet/config.yaml`;
