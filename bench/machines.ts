/** The state that every side of a cluster benchmark starts from, and the one that it must reach. */
import assert from "node:assert/strict";
import { repositoryOf } from "../lab/content/packages.js";
import { addHost, removeHost } from "../lab/hosts/lifecycle.js";
import { kubectlOn, onHost } from "../lab/hosts/shell.js";
import { DEFAULT_VERSION, folderOf, nameOf, REPOSITORY_URL } from "../lab/system/layout.js";
import { run } from "../lab/system/programs.js";
import { allFinished } from "../plugin/async/wait.js";

const PACKAGES = ["kubeadm", "kubelet", "kubectl"].map((name) => `${name}=${DEFAULT_VERSION}-1.1`).join(" ");
const INSTALL = `
curl -fsS ${REPOSITORY_URL}/${repositoryOf(DEFAULT_VERSION)}/Release.key >/usr/share/keyrings/kubernetes.asc
echo 'deb [signed-by=/usr/share/keyrings/kubernetes.asc] ${REPOSITORY_URL}/${repositoryOf(DEFAULT_VERSION)}/ /' >/etc/apt/sources.list
apt-get update -qq
apt-get install -y -qq ${PACKAGES}`;

export async function removeMachines(hosts: number[]): Promise<void> {
  await Promise.all(hosts.map(removeHost));
}

/** New machines with Kubernetes' packages, an unconfigured containerd and no images. */
export async function freshMachines(hosts: number[]): Promise<void> {
  await removeMachines(hosts);
  await allFinished(hosts.map((host) => addHost(host).then(() => onHost(host, INSTALL))));
  // Otherwise the first fsync of the measured run would wait for all of these writes.
  await run(["sync", "--file-system", ...hosts.map(folderOf)]);
}

/** It checks once and does not wait, so a tool that returns before the cluster works fails the benchmark. */
export async function assertWorking(master: number, hosts: number[]): Promise<void> {
  const ready = '{range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}';
  const nodes = await kubectlOn(master, ["get", "nodes", "-o", `jsonpath=${ready}`]);
  assert.equal(nodes, hosts.map((host) => `${nameOf(host)}=True`).join(" "));
  const available = "jsonpath={.status.availableReplicas}";
  const dns = await kubectlOn(master, ["-n", "kube-system", "get", "deployment", "coredns", "-o", available]);
  assert.ok(Number(dns) >= 1, "CoreDNS is not available.");
}

export interface Traffic {
  connections: number;
  commands: number;
}

/** As the machine's own sshd and sudo have logged it. Each remote command is one call of sudo. */
export async function trafficOf(host: number): Promise<Traffic> {
  const journal = await onHost(host, "journalctl --sync; journalctl -o cat -t sshd -t sshd-session -t sudo");
  const count = (pattern: RegExp): number => journal.match(pattern)?.length ?? 0;
  const traffic = { connections: count(/^Accepted publickey/gm), commands: count(/; COMMAND=/g) };
  assert.ok(traffic.connections > 0 && traffic.commands > 0, `The journal of ${nameOf(host)} shows no login.`);
  return traffic;
}
