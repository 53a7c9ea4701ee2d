/** Lab hosts in the state from which every side starts, and the state in which each must leave them. */
import assert from "node:assert/strict";
import { allFinished } from "../plugin/async/wait.js";
import { etcdTag } from "../lab/content/images.js";
import { repositoryOf } from "../lab/content/packages.js";
import { addHost, removeHost } from "../lab/hosts/lifecycle.js";
import { kubectlOn, onHost } from "../lab/hosts/shell.js";
import { requireLab } from "../lab/record.js";
import { DEFAULT_VERSION, folderOf, nameOf, REGISTRY_URL, REPOSITORY_URL } from "../lab/system/layout.js";
import { run } from "../lab/system/programs.js";

export interface Topology {
  masters: [number, ...number[]];
  workers: number[];
  version: string;
  /** Whether the machines have their images before the clock starts. */
  imported?: boolean;
}

export const hostsOf = ({ masters, workers }: Topology): number[] => [...masters, ...workers];

export const repositoryUrl = (version: string): string => `${REPOSITORY_URL}/${repositoryOf(version)}`;

/** It leaves no source behind, since each side that upgrades sets up its own. */
const installPackages = (version: string): string => `
curl -fsS ${repositoryUrl(version)}/Release.key >/usr/share/keyrings/kubernetes.asc
echo 'deb [signed-by=/usr/share/keyrings/kubernetes.asc] ${repositoryUrl(version)}/ /' >/etc/apt/sources.list
apt-get update -qq
apt-get install -y -qq ${["kubeadm", "kubelet", "kubectl"].map((name) => `${name}=${version}-1.1`).join(" ")}
: >/etc/apt/sources.list`;

export async function removeMachines(hosts: number[]): Promise<void> {
  await Promise.all(hosts.map(removeHost));
}

/** Otherwise the first fsync of the measured run would wait for all earlier writes. */
const flush = (hosts: number[]): Promise<string> => run(["sync", "--file-system", ...hosts.map(folderOf)]);

/** New machines with Kubernetes' packages, an unconfigured containerd and no images. */
export async function freshMachines(hosts: number[], version = DEFAULT_VERSION): Promise<void> {
  await removeMachines(hosts);
  await allFinished(hosts.map((host) => addHost(host).then(() => onHost(host, installPackages(version)))));
  await flush(hosts);
}

/** Gives each machine the images of its role. */
export async function importImages(topology: Topology): Promise<void> {
  const { masters, version } = topology;
  const script = (pattern: string): string => `set -o pipefail; systemctl start containerd
mkdir -p /run/mirror/registry.k8s.io; echo '[host."${REGISTRY_URL}"]' >/run/mirror/registry.k8s.io/hosts.toml
kubeadm config images list --kubernetes-version v${version} | grep -E '${pattern}' |
  sed 's/etcd:.*/etcd:${etcdTag(requireLab().components.etcd)}/' |
  xargs -n 1 ctr -n k8s.io images pull --hosts-dir /run/mirror >/dev/null`;
  const hosts = hostsOf(topology);
  await allFinished(hosts.map((host) => onHost(host, script(masters.includes(host) ? "." : "pause|proxy|coredns"))));
  await flush(hosts);
}

/** It checks once and does not wait, so a tool that returns before the cluster works fails the benchmark. */
export async function assertWorking(topology: Topology): Promise<void> {
  const [master] = topology.masters;
  const state = '{.metadata.name} {.status.nodeInfo.kubeletVersion} {.status.conditions[?(@.type=="Ready")].status}';
  const path = `jsonpath={range .items[*]}${state}{.spec.unschedulable}{"\\n"}{end}`;
  const nodes = await kubectlOn(master, ["get", "nodes", "-o", path]);
  const wanted = hostsOf(topology).map((host) => `${nameOf(host)} v${topology.version} True`);
  assert.deepEqual(nodes.split("\n"), wanted);
  const available = "jsonpath={.status.availableReplicas}";
  const dns = await kubectlOn(master, ["-n", "kube-system", "get", "deployment", "coredns", "-o", available]);
  assert.ok(Number(dns) >= 1, "CoreDNS is not available.");
}

/** Times `build` on new machines, and lets `use` go on with the cluster. `spares` are removed with the others. */
export async function onCluster<T>(
  topology: Topology,
  build: () => Promise<T>,
  use?: () => Promise<void>,
  spares: number[] = [],
): Promise<T> {
  try {
    await freshMachines(hostsOf(topology), topology.version);
    if (topology.imported) await importImages(topology);
    const sample = await build();
    await assertWorking(topology);
    await use?.();
    return sample;
  } finally {
    await removeMachines([...hostsOf(topology), ...spares]);
  }
}
