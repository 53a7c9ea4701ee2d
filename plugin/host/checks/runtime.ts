import { parse } from "smol-toml";
import { containerdConfigHeader, containerdConfigPath } from "../runtime/containerd.js";
import type { Finding, MachineCheck } from "./finding.js";

/** Settings that say where containers and images are kept. Losing one strands what the machine runs. */
const storage = [
  { paths: [["root"]], usual: "/var/lib/containerd" },
  { paths: [["state"]], usual: "/run/containerd" },
  {
    paths: [
      ["plugins", "io.containerd.grpc.v1.cri", "containerd", "snapshotter"],
      ["plugins", "io.containerd.cri.v1.images", "snapshotter"],
    ],
    usual: "overlayfs",
  },
];

function valueIn(toml: string, paths: string[][]): string | undefined {
  try {
    const config: unknown = parse(toml);
    return paths
      .map((path) => path.reduce((table, key) => (table as Record<string, unknown> | undefined)?.[key], config))
      .find((value) => typeof value === "string");
  } catch {
    // containerd cannot read such a file either, so nothing depends on it.
    return undefined;
  }
}

/** We replace containerd's configuration, so what matters in the machine's own must be in the inputs. */
export const checkRuntime: MachineCheck = ({ containerdConfig, kubeletUsesCgroupfs }, spec) => {
  if (containerdConfig.startsWith(containerdConfigHeader)) return [];
  const overrides = spec.settings.containerd_config;
  const findings = storage.flatMap(({ paths, usual }): Finding[] => {
    const value = valueIn(containerdConfig, paths);
    if (!value || value === usual || valueIn(overrides, paths) !== undefined) return [];
    const message = `${containerdConfigPath}, which kubewright replaces, sets ${paths[0]?.at(-1)} to ${value}.`;
    return [{ check: "containerd", message, advice: "Repeat that setting in containerd_config." }];
  });
  if (kubeletUsesCgroupfs && !overrides.includes("SystemdCgroup")) {
    findings.push({
      check: "containerd",
      message: "The kubelet uses the cgroupfs driver, and kubewright sets containerd to systemd's.",
      advice: "Move the node to the systemd driver, or set SystemdCgroup = false in containerd_config.",
    });
  }
  return findings;
};
