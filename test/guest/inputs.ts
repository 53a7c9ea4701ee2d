/** Inputs for a machine that is some twenty times slower than a real one. */
import { etcdTag } from "../../lab/content/images.js";
import { requireLab } from "../../lab/record.js";

const PATCHES = "/etc/kubewright/patches";
const PATIENT = { timeoutSeconds: 120, periodSeconds: 10, failureThreshold: 120 };

function patientProbes(name: string): { path: string; content: string } {
  const spec = { containers: [{ name, startupProbe: PATIENT, livenessProbe: PATIENT }] };
  return { path: `${PATCHES}/${name}.json`, content: JSON.stringify({ spec }) };
}

/** Replaces the lab's inputs key by key. A guest needs none of the allowances that a container needs. */
export function guestInputs(): Record<string, unknown> {
  const coredns = { name: "coredns", livenessProbe: PATIENT, readinessProbe: { timeoutSeconds: 60 } };
  return {
    containerd_config: undefined,
    controller_manager_args: { "leader-elect": "false", "node-monitor-grace-period": "10m" },
    scheduler_args: { "leader-elect": "false" },
    extra_files: [
      ...["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"].map(patientProbes),
      {
        path: `${PATCHES}/corednsdeployment.json`,
        content: JSON.stringify({ spec: { template: { spec: { containers: [coredns] } } } }),
      },
    ],
    kubeadm_config: [
      {
        kind: "InitConfiguration",
        patches: { directory: PATCHES },
        timeouts: { controlPlaneComponentHealthCheck: "20m", kubeletHealthCheck: "10m", kubernetesAPICall: "10m" },
      },
      {
        kind: "ClusterConfiguration",
        // RSA keys take minutes to make.
        encryptionAlgorithm: "ECDSA-P256",
        etcd: {
          local: {
            imageTag: etcdTag(requireLab().components.etcd),
            // etcd gives a request 5 s and twice this.
            extraArgs: [{ name: "election-timeout", value: "10000" }],
          },
        },
      },
      { kind: "KubeletConfiguration", runtimeRequestTimeout: "10m" },
    ],
  };
}
