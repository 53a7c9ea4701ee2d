/** The other ways to build a cluster: a shell script and a playbook, which share their configuration files. */
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import semver from "semver";
import { etcdTag } from "../lab/content/images.js";
import { addressOf, nameOf, REGISTRY_URL, SSH_KEY, SSH_USER } from "../lab/system/layout.js";
import { requireLab } from "../lab/record.js";
import { repositoryUrl, type Topology } from "./machines.js";
import { pythonTool, type Sample, timed } from "./measure.js";

const containerdConfig = (version: string): string => `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.k8s.io/pause:${semver.lt(version, "1.34.0") ? "3.10" : "3.10.1"}"
restrict_oom_score_adj = true
cni.bin_dir = "/opt/cni/bin"
registry.config_path = "/etc/containerd/certs.d"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
`;

/** With several masters, every contender takes the first one for its load balancer. */
export function endpointOf({ masters }: Topology): string {
  return `${addressOf(masters[0])}:6443`;
}

function writeFiles(folder: string, topology: Topology): string {
  const kubeadm = [
    {
      apiVersion: "kubeadm.k8s.io/v1beta4",
      kind: "ClusterConfiguration",
      kubernetesVersion: `v${topology.version}`,
      controlPlaneEndpoint: endpointOf(topology),
      networking: { podSubnet: "10.244.0.0/16" },
      etcd: { local: { imageTag: etcdTag(requireLab().components.etcd) } },
    },
    { apiVersion: "kubeproxy.config.k8s.io/v1alpha1", kind: "KubeProxyConfiguration", conntrack: { maxPerCore: 0 } },
  ];
  const files = {
    "config.toml": containerdConfig(topology.version),
    "hosts.toml": `[host."${REGISTRY_URL}"]\ncapabilities = ["pull", "resolve"]\n`,
    "kubeadm.yaml": kubeadm.map((document) => dump(document)).join("---\n"),
  };
  const directory = mkdtempSync(join(folder, "p-"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
  return directory;
}

/** `add-worker` joins the last of the workers to a cluster of the others. `upgrade` goes to the topology's version. */
export function byHand(
  folder: string,
  task: "install" | "add-worker" | "upgrade",
  topology: Topology,
): Promise<Sample> {
  const files = writeFiles(folder, topology);
  return timed(["bash", "bench/peers/by-hand.sh", task], {
    FILES: files,
    SSH_CONFIG: sshConfig(files),
    MASTERS: topology.masters.map(addressOf).join(" "),
    WORKERS: topology.workers.map(addressOf).join(" "),
    IMPORTED: topology.imported ? "yes" : "",
    VERSION: topology.version,
    REPOSITORY: repositoryUrl(topology.version),
  });
}

export function byAnsible(folder: string, topology: Topology): Promise<Sample> {
  const variables = { files: writeFiles(folder, topology) };
  const { masters, workers } = topology;
  return runPlaybook(folder, { playbook: "bench/peers/install.yaml", groups: { masters, workers }, variables });
}

/**
 * Options of OpenSSH that keep one connection to each host, and record new host keys in `directory`. A connection
 * outlives its run by a few seconds, but no later run can find it.
 */
function sshConfig(directory: string, bastion?: number): string {
  const lines = [
    ...(bastion === undefined ? [] : [`Host * !${addressOf(bastion)}`, `ProxyJump ${addressOf(bastion)}`]),
    "Host *",
    `User ${SSH_USER}`,
    `IdentityFile ${SSH_KEY}`,
    "BatchMode yes",
    "LogLevel ERROR",
    "StrictHostKeyChecking accept-new",
    `UserKnownHostsFile ${directory}/known_hosts`,
    "ControlMaster auto",
    `ControlPath ${directory}/%h`,
    "ControlPersist 60",
  ];
  writeFileSync(join(directory, "ssh_config"), `${lines.join("\n")}\n`);
  return join(directory, "ssh_config");
}

export interface Play {
  playbook: string;
  groups: Record<string, number[]>;
  variables?: Record<string, string>;
  bastion?: number;
}

/** Ansible is tuned for speed: pipelining, 25 forks and shared connections. */
export async function runPlaybook(folder: string, { playbook, groups, variables, bastion }: Play): Promise<Sample> {
  const directory = mkdtempSync(join(folder, "a-"));
  const config = sshConfig(directory, bastion);
  const inventory = Object.entries(groups).flatMap(([group, hosts]) => [
    `[${group}]`,
    ...hosts.map((host) => `${nameOf(host)} ansible_host=${addressOf(host)}`),
  ]);
  writeFileSync(join(directory, "inventory"), `${inventory.join("\n")}\n`);
  // Opened before the timing starts, or the forks would race for it and overrun the bastion's MaxStartups.
  if (bastion !== undefined) await timed(["ssh", "-F", config, addressOf(bastion), "true"]);
  const program = join(pythonTool("ansible"), "ansible-playbook");
  return timed([program, "-i", join(directory, "inventory"), "-e", JSON.stringify(variables ?? {}), playbook], {
    LC_ALL: "C.UTF-8",
    ANSIBLE_HOME: directory,
    ANSIBLE_FORKS: "25",
    ANSIBLE_PIPELINING: "true",
    ANSIBLE_PYTHON_INTERPRETER: "/usr/bin/python3",
    ANSIBLE_SSH_ARGS: `-F ${config}`,
    ANSIBLE_TIMEOUT: "120",
  });
}
