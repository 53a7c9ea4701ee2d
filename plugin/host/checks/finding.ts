import type { Facts } from "./facts.js";
import type { HostSpec } from "../../settings/host.js";

/** The names that `ignore_checks` takes. */
export const waivableChecks = [
  "os",
  "architecture",
  "cpu",
  "memory",
  "disk",
  "cgroups",
  "kernel",
  "containerd",
  "software",
  "packages",
  "cni",
  "ports",
  "swap",
  "node-name",
  "machine-id",
  "node-address",
  "clock",
  "ranges",
  "routes",
] as const;

export interface Finding {
  check: (typeof waivableChecks)[number] | "ssh" | "ownership" | "bundle" | "credentials" | "kubelet" | "etcd";
  /** Absent when the fault is in the inputs. */
  machine?: string;
  message: string;
  advice: string;
}

export type MachineCheck = (facts: Facts, spec: HostSpec) => Finding[];
