/** The other ways to build a cluster: a shell script and a playbook, which share their configuration files. */
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { etcdTag } from "../lab/content/images.js";
import { addressOf, DEFAULT_VERSION, REGISTRY_URL } from "../lab/system/layout.js";
import { requireLab } from "../lab/record.js";
import { runPlaybook, sshConfig } from "./ansible.js";
import { type Sample, timed } from "./measure.js";

export interface Topology {
  masters: [number, ...number[]];
  workers: number[];
}

const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.k8s.io/pause:3.10.1"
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
      kubernetesVersion: `v${DEFAULT_VERSION}`,
      controlPlaneEndpoint: endpointOf(topology),
      networking: { podSubnet: "10.244.0.0/16" },
      etcd: { local: { imageTag: etcdTag(requireLab().components.etcd) } },
    },
    { apiVersion: "kubeproxy.config.k8s.io/v1alpha1", kind: "KubeProxyConfiguration", conntrack: { maxPerCore: 0 } },
  ];
  const files = {
    "config.toml": CONTAINERD,
    "hosts.toml": `[host."${REGISTRY_URL}"]\ncapabilities = ["pull", "resolve"]\n`,
    "kubeadm.yaml": kubeadm.map((document) => dump(document)).join("---\n"),
  };
  const directory = mkdtempSync(join(folder, "p-"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
  return directory;
}

/** `add-worker` joins the last of the workers to a cluster of the others. */
export function byHand(folder: string, task: "install" | "add-worker", topology: Topology): Promise<Sample> {
  const files = writeFiles(folder, topology);
  return timed(["bash", "bench/peers/by-hand.sh", task], {
    FILES: files,
    SSH_CONFIG: sshConfig(files),
    MASTERS: topology.masters.map(addressOf).join(" "),
    WORKERS: topology.workers.map(addressOf).join(" "),
  });
}

export function byAnsible(folder: string, topology: Topology): Promise<Sample> {
  const variables = { files: writeFiles(folder, topology) };
  return runPlaybook(folder, { playbook: "bench/peers/install.yaml", groups: { ...topology }, variables });
}
