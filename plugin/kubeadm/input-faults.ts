/** Refuses inputs that can be read, so that a cluster which has them stays operable, but that must not be applied. */
import { posix } from "node:path";
import type { Cluster } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import type { ConfigFault } from "../settings/kubeadm-inputs.js";
import { configFaults } from "./config-faults.js";
import { dualStackFaults } from "./dual-stack-faults.js";
import { hardeningFaults } from "../hardening/faults.js";

function extraFileFaults({ settings }: Cluster): ConfigFault[] {
  const taken = new Set<string>();
  return settings.extra_files.flatMap(({ path, roles = ["master", "worker"] }) => {
    const input = "extra_files";
    if (path !== posix.resolve(path)) return { input, message: `${path} must be written as ${posix.resolve(path)}.` };
    const nodes = roles.map((role) => `${role} ${path}`);
    const isRepeated = nodes.some((node) => taken.has(node));
    for (const node of nodes) taken.add(node);
    return isRepeated ? { input, message: `${path} is listed twice for one role.` } : [];
  });
}

export function checkInputs(cluster: Cluster): void {
  const { ctx, record, pools } = cluster;
  const faults: ConfigFault[] = [
    ...pools.flatMap(({ settings }) => settings.faults),
    ...extraFileFaults(cluster),
    ...configFaults(cluster),
    ...hardeningFaults(cluster),
    ...dualStackFaults(cluster),
  ];
  const describe = ({ input = "kubeadm_config", message }: ConfigFault): string => `${input}: ${message}`;
  const isOlder = record.initialised && !record.frozenExact && !cluster.settings.existing;
  // An earlier release may have stored any of these faults, and a cluster that needs a restore cannot be updated first.
  const refused = faults.filter(({ runs }) => !(isOlder && (runs === true || ctx.workflow === "restore")));
  for (const fault of faults.filter((each) => !refused.includes(each)))
    ctx.logger.warn(`${describe(fault)} This cluster keeps it, because it was built with it.`);
  if (refused.length === 0) return;
  throw new KubewrightError({
    code: "bad-setting",
    message: refused.map(describe).join("\n"),
    advice: "Correct the inputs and run the command again. No machine was changed.",
    faults: refused.map(({ input = "kubeadm_config", message }) => ({ input, message })),
    input: refused[0]?.input ?? "kubeadm_config",
  });
}
