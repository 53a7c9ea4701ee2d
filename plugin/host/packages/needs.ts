/** Decides which packages a machine lacks. */
import semver from "semver";
import type { System } from "../system/system.js";
import { usesDockerRepository } from "./repositories.js";
import type { HostSpec, Program } from "../system/spec.js";
import { containerdIsUsable } from "../../settings/host.js";

export interface Wanted {
  /** To have at the spec's version. */
  programs: Program[];
  /** To have new enough. */
  containerd: boolean;
  /** Of the distribution, to have at any version. */
  packages?: string[];
}

export interface Needs {
  programs: Program[];
  /** Where a new containerd comes from, if one is due. */
  containerd?: "docker" | "distribution";
  /** Of the distribution, at any version. */
  tools: string[];
  /** The package with the running kernel's missing modules. */
  modules?: string;
}

export function containerdWillDo(spec: HostSpec, { versions }: System): boolean {
  const waived = spec.settings.ignore_checks.includes("containerd");
  return containerdIsUsable(versions.containerd, spec.version) || (waived && Boolean(versions.containerd));
}

/** The cluster's release counts only if it is of this version and in this machine's format: deb and rpm differ. */
export function sharedRelease({ packageVersion, version }: HostSpec, { packageManager }: System): string | undefined {
  if (!packageVersion?.startsWith(`${version}-`)) return undefined;
  return /-\d{6}\./.test(packageVersion) === (packageManager === "dnf") ? packageVersion : undefined;
}

export function releaseFits(release: string, spec: HostSpec, system: System): boolean {
  const shared = sharedRelease(spec, system);
  return shared ? release === shared : release.startsWith(`${spec.version}-`);
}

function isInstalled(program: Program, spec: HostSpec, system: System): boolean {
  const fits = releaseFits(system.packageVersions[program] ?? "", spec, system);
  return fits && system.heldPackages.includes(program) && system.versions[program] === spec.version;
}

function missingTools(spec: HostSpec, system: System): string[] {
  const dnf = system.packageManager === "dnf";
  const tools = {
    iptables: "iptables",
    ip: dnf ? "iproute" : "iproute2",
    ...(semver.minor(spec.version) < 32 ? { conntrack: dnf ? "conntrack-tools" : "conntrack" } : {}),
  };
  return Object.entries(tools).flatMap(([command, name]) => (system.commands.includes(command) ? [] : [name]));
}

/**
 * RHEL 10 keeps br_netfilter and the modules of iptables in kernel-modules-extra, which its cloud images lack. Asked
 * for by its name alone, dnf would bring the package of the newest kernel, and not of the one that runs.
 */
export function modulesPackage({ settings }: HostSpec, system: System): string | undefined {
  const fromDnf = settings.install_from === "packages" && system.packageManager === "dnf";
  if (!fromDnf || system.missingModules.length === 0 || settings.ignore_checks.includes("kernel")) return undefined;
  const variant = system.kernel.split("+")[1];
  return `kernel${variant ? `-${variant}` : ""}-modules-extra-uname-r = ${system.kernel}`;
}

export function needsOf(spec: HostSpec, system: System, wanted: Wanted): Needs {
  const node = wanted.programs.includes("kubelet");
  const source = usesDockerRepository(spec, system) ? "docker" : "distribution";
  return {
    programs: wanted.programs.filter((program) => !isInstalled(program, spec, system)),
    containerd: wanted.containerd && !containerdWillDo(spec, system) ? source : undefined,
    tools: [
      ...(node ? missingTools(spec, system) : []),
      ...(wanted.packages ?? []).filter((name) => !system.commands.includes(name)),
    ],
    modules: node ? modulesPackage(spec, system) : undefined,
  };
}
