import { etcdTag } from "./content/images.js";
import { addressOf, DEFAULT_VERSION, REGISTRY_URL, REPOSITORY_URL, SSH_KEY, SSH_USER } from "./system/layout.js";
import { type LabRecord, requireLab } from "./record.js";

export interface Pools {
  masters: number[];
  workers?: number[];
  /** Listed beyond the counts, for scale and heal. */
  spareMasters?: number[];
  spareWorkers?: number[];
  version?: string;
}

/** Ordinary inputs of blueprints/cluster.yaml for a cluster on these hosts. */
export function labInputs(pools: Pools, lab: LabRecord = requireLab()): Record<string, unknown> {
  const { masters, workers = [], spareMasters = [], spareWorkers = [], version = DEFAULT_VERSION } = pools;
  return {
    master_hosts: [...masters, ...spareMasters].map(addressOf),
    worker_hosts: [...workers, ...spareWorkers].map(addressOf),
    master_count: masters.length,
    worker_count: workers.length,
    ssh: { user: SSH_USER, key_file: SSH_KEY },
    kubernetes_version: version,
    network: "routed",
    pod_cidr: "10.244.0.0/16",
    package_repository: { url: REPOSITORY_URL, key_fingerprint: lab.keyFingerprint },
    registries: { "registry.k8s.io": { mirrors: [REGISTRY_URL] }, "docker.io": { mirrors: [REGISTRY_URL] } },
    kubeadm_config: [
      { kind: "ClusterConfiguration", etcd: { local: { imageTag: etcdTag(lab.components.etcd) } } },
      // The size of the connection table belongs to the machine, not to a host.
      { kind: "KubeProxyConfiguration", conntrack: { maxPerCore: 0 } },
    ],
    // Without CAP_SYS_RESOURCE, no process can lower its OOM score. containerd 2 reads the first table, and 1.7 the second.
    containerd_config: ["io.containerd.cri.v1.runtime", "io.containerd.grpc.v1.cri"]
      .map((plugin) => `[plugins."${plugin}"]\nrestrict_oom_score_adj = true\n`)
      .join(""),
  };
}
