/** Checks what the pod network asks of the kernel. */
import semver from "semver";
import { modulesPackage } from "../packages/needs.js";
import type { HostSpec } from "../system/spec.js";
import type { System } from "../system/system.js";
import type { Finding } from "./finding.js";

const INSTALL =
  "Install its modules (kernel-modules-extra on the RHEL family), or reboot if the kernel was upgraded since the machine started.";

export function checkModules(system: System, spec: HostSpec): Finding[] {
  const { missingModules } = system;
  if (missingModules.length === 0 || modulesPackage(spec, system)) return [];
  const otherwise = missingModules.map((name) => spec.needs.kernel?.modules[name]).filter(Boolean);
  const message = `The running kernel lacks ${missingModules.join(" and ")}.`;
  return [{ check: "kernel", message, advice: [INSTALL, ...otherwise].join(" ") }];
}

/** Red Hat has brought the features of later kernels to 4.18.0-553, the kernel of RHEL 8.10. */
export function checkKernelRelease({ kernel }: System, spec: HostSpec): Finding[] {
  const [running, least] = [kernel, spec.needs.kernel?.least].map((text) => semver.coerce(text));
  if (!running || !least || semver.gte(running, least) || /^4\.18\.0-553\b.*\.el8/.test(kernel)) return [];
  const message = `The ${spec.network} network needs Linux ${spec.needs.kernel?.least} or later, and the machine runs ${kernel}.`;
  return [{ check: "kernel", message, advice: "Upgrade the kernel, or choose another network." }];
}
