import { existsSync } from "node:fs";
import type { Components } from "./content/debian.js";
import { cgroupVersion } from "./hosts/boot.js";
import { type HostState, listHosts, stateOf } from "./hosts/lifecycle.js";
import {
  addressOf,
  FILES_URL,
  INPUTS_FILE,
  nameOf,
  REGISTRY_URL,
  REPOSITORY_URL,
  SSH_KEY,
  SSH_USER,
} from "./system/layout.js";
import { readRecord } from "./record.js";
import { servicesRunning } from "./services.js";

export interface RunningLab {
  up: true;
  services: boolean;
  cgroup_version: 1 | 2;
  kubernetes_versions: string[];
  versions: Components;
  package_repository: { url: string; key_fingerprint: string };
  registry: string;
  files: string;
  ssh: { user: string; key_file: string };
  inputs_file: string | null;
  hosts: { number: number; name: string; address: string; state: HostState }[];
}

export type LabStatus = RunningLab | { up: false };

export async function labStatus(): Promise<LabStatus> {
  const record = readRecord();
  if (!record) return { up: false };
  const hosts = listHosts().map(async (number) => ({
    number,
    name: nameOf(number),
    address: addressOf(number),
    state: await stateOf(number),
  }));
  return {
    up: true,
    hosts: await Promise.all(hosts),
    services: await servicesRunning(),
    cgroup_version: cgroupVersion(),
    kubernetes_versions: record.kubernetesVersions,
    versions: record.components,
    package_repository: { url: REPOSITORY_URL, key_fingerprint: record.keyFingerprint },
    registry: REGISTRY_URL,
    files: FILES_URL,
    ssh: { user: SSH_USER, key_file: SSH_KEY },
    inputs_file: existsSync(INPUTS_FILE) ? INPUTS_FILE : null,
  };
}

export function describeStatus(status: LabStatus): string {
  if (!status.up) return "The lab is down.";
  const { containerd, runc, cni, etcd } = status.versions;
  return [
    `Kubernetes  ${status.kubernetes_versions.join(", ")}`,
    `Runtime     containerd ${containerd}, runc ${runc}, CNI plugins ${cni}, etcd ${etcd}, cgroup v${status.cgroup_version}`,
    `Services    ${status.services ? `packages at ${status.package_repository.url}, images at ${status.registry}` : "off"}`,
    ...(status.inputs_file ? [`Inputs      ${status.inputs_file}`] : []),
    ...status.hosts.map(({ name, address, state }) => `${name.padEnd(12)}${address.padEnd(13)}${state}`),
  ].join("\n");
}
