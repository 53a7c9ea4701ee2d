import semver from "semver";
import { parse, stringify } from "smol-toml";
import type { ManagedFile } from "../system/files.js";
import { loginsOf, registriesFolder, type Registry } from "./registries.js";

export const CRI_SOCKET = "unix:///run/containerd/containerd.sock";
export const containerdConfigPath = "/etc/containerd/config.toml";
export const containerdConfigHeader = "# Written by kubewright. Change it through the input containerd_config.";

export interface ContainerdSetup {
  version: string;
  pauseImage: string;
  nvidia: boolean;
  registries: Registry[];
  /** The user's TOML. */
  overrides: string;
}

type Table = Record<string, unknown>;

const cniFolder = "/opt/cni/bin";
const legacyPlugin = "io.containerd.grpc.v1.cri";

export function containerdConfig(setup: ContainerdSetup): ManagedFile {
  const overrides: Table = parse(setup.overrides);
  const config = merge(ownConfig(setup, layoutOf(setup.version, overrides)), overrides);
  const content = `${containerdConfigHeader}\n${stringify(config).trim()}\n`;
  return { path: containerdConfigPath, content, mode: "0600", restart: "containerd" };
}

/**
 * containerd 2 migrates a version 2 file as it starts, but ignores that version's keys in a version 3 file. So
 * overrides in the old layout keep the whole file in it, and still apply after containerd is upgraded.
 */
function layoutOf(version: string, overrides: Table): 2 | 3 {
  if (semver.major(version) < 2 || overrides.version === 2) return 2;
  const plugins = isTable(overrides.plugins) ? overrides.plugins : {};
  const modern = overrides.version !== undefined || Object.keys(plugins).some((name) => name.includes(".cri.v1."));
  return legacyPlugin in plugins && !modern ? 2 : 3;
}

function ownConfig({ version, pauseImage, nvidia, registries }: ContainerdSetup, layout: 2 | 3): Table {
  const runtime = (options: Table = {}): Table => ({
    runtime_type: "io.containerd.runc.v2",
    options: { SystemdCgroup: true, ...options },
  });
  const containerd = {
    default_runtime_name: nvidia ? "nvidia" : "runc",
    runtimes: { runc: runtime(), ...(nvidia ? { nvidia: runtime({ BinaryName: "nvidia-container-runtime" }) } : {}) },
  };
  const logins = Object.entries(loginsOf(registries)).map(([host, auth]) => [host, { auth }] as const);
  const registry = {
    config_path: registriesFolder,
    ...(logins.length > 0 ? { configs: Object.fromEntries(logins) } : {}),
  };
  if (layout === 2) {
    const cri = { sandbox_image: pauseImage, containerd, cni: { bin_dir: cniFolder }, registry };
    return { version: 2, plugins: { [legacyPlugin]: cri } };
  }
  const cni = semver.gte(version, "2.1.0") ? { bin_dirs: [cniFolder] } : { bin_dir: cniFolder };
  return {
    version: 3,
    plugins: {
      "io.containerd.cri.v1.images": { pinned_images: { sandbox: pauseImage }, registry },
      "io.containerd.cri.v1.runtime": { containerd, cni },
    },
  };
}

function isTable(value: unknown): value is Table {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

function merge(base: Table, overrides: Table): Table {
  const merged = Object.entries(overrides).map(([key, value]) => {
    const own = base[key];
    return [key, isTable(own) && isTable(value) ? merge(own, value) : value] as const;
  });
  return { ...base, ...Object.fromEntries(merged) };
}
