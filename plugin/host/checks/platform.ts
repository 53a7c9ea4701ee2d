import semver from "semver";
import { checkKernelRelease, checkModules } from "./kernel.js";
import type { Finding, MachineCheck } from "./finding.js";
import { programs } from "../system/spec.js";
import { containerdIsUsable, leastContainerd } from "../../settings/host.js";

export const checkPlatform: MachineCheck = (facts, spec) => {
  const findings: Finding[] = [];
  const find = (check: Finding["check"], message: string, advice: string): void => {
    findings.push({ check, message, advice });
  };
  if (!facts.systemd) find("os", `${facts.os.name} does not run systemd.`, "Use a Linux that does.");
  if (spec.settings.install_from === "packages" && !facts.packageManager) {
    find("os", `${facts.os.name} has neither apt nor dnf.`, "Set install_from to bundle or preinstalled.");
  }
  if (!["amd64", "arm64"].includes(facts.arch)) {
    find("architecture", `The architecture ${facts.arch} is not supported.`, "Use an amd64 or arm64 machine.");
  }
  if (facts.cgroupVersion === 1 && semver.minor(spec.version) >= 35) {
    find(
      "cgroups",
      `Kubernetes ${spec.version} refuses cgroup v1, which the machine uses.`,
      "Boot it with systemd.unified_cgroup_hierarchy=1.",
    );
  }
  const disabled = ["cpu", "cpuset", "memory", "pids"].filter((name) => !facts.cgroupControllers.includes(name));
  if (disabled.length > 0) {
    find(
      "cgroups",
      `These cgroup controllers are off: ${disabled.join(", ")}.`,
      `Boot the machine with ${disabled.map((name) => `cgroup_enable=${name}`).join(" ")}.`,
    );
  }
  return [...findings, ...checkKernelRelease(facts, spec), ...checkModules(facts, spec)];
};

/** What must be there already, because the chosen `install_from` does not bring it. */
export const checkSoftware: MachineCheck = (facts, spec) => {
  const source = spec.settings.install_from;
  if (source === "packages") return [];
  const findings: Finding[] = [];
  const advice = "Install what is missing, or set install_from to packages.";
  const needed = ["ip", "iptables", "mount", "losetup", source === "bundle" ? "tar" : "runc"];
  if (semver.minor(spec.version) < 32) needed.push("conntrack");
  const missing = [...needed, ...spec.needs.packages].filter((name) => !facts.commands.includes(name));
  if (source === "preinstalled" && !facts.hasCniPlugins) missing.push("the CNI plugins in /opt/cni/bin");
  if (missing.length > 0)
    findings.push({ check: "software", message: `Not installed: ${missing.join(", ")}.`, advice });
  if (source === "bundle") return findings;

  for (const program of programs.filter((name) => facts.versions[name] !== spec.version)) {
    const message = `${program} is ${facts.versions[program] ?? "not installed"}, and the cluster needs ${spec.version}.`;
    const upgrade = "install_from is preinstalled, so install that version first, without restarting the kubelet.";
    findings.push({ check: "software", message, advice: facts.joined ? upgrade : advice });
  }
  return [...findings, ...checkContainerd(facts, spec)];
};

/** For a machine whose containerd kubewright does not install. */
export const checkContainerd: MachineCheck = ({ versions }, { version }) => {
  if (containerdIsUsable(versions.containerd, version)) return [];
  const message = `containerd is ${versions.containerd ?? "not installed"}, and Kubernetes ${version} needs ${leastContainerd(version)} or later.`;
  return [{ check: "containerd", message, advice: "Install a newer containerd on the machine." }];
};

/** A master's CPUs and memory are kubeadm's own limits. */
const least = {
  master: { cpus: 2, memoryMiB: 1700, diskMiB: 3072 },
  worker: { cpus: 1, memoryMiB: 700, diskMiB: 2048 },
};

const RESOURCES = [
  ["cpus", "cpu", "CPUs", "Give it more, or use another machine."],
  ["memoryMiB", "memory", "MiB of memory", "Give it more, or use another machine."],
  ["diskMiB", "disk", "MiB free under /var/lib", "Free some space, or mount a larger disk there."],
] as const;

export const checkCapacity: MachineCheck = (facts, { role }) =>
  RESOURCES.filter(([key]) => facts[key] < least[role][key]).map(([key, check, unit, advice]) => ({
    check,
    message: `A ${role} needs ${least[role][key]} ${unit}, and the machine has ${facts[key]}.`,
    advice,
  }));
