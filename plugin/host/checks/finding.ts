import type { Facts } from "./facts.js";
import type { waivableChecks } from "../../settings/host.js";
import type { HostSpec } from "../system/spec.js";

export interface Finding {
  check: (typeof waivableChecks)[number] | "ssh" | "ownership" | "bundle" | "credentials" | "kubelet" | "etcd";
  /** Absent when the fault is in the inputs. */
  machine?: string;
  /** The input that is at fault, where one is. */
  input?: string;
  message: string;
  advice: string;
}

export type MachineCheck = (facts: Facts, spec: HostSpec) => Finding[];
