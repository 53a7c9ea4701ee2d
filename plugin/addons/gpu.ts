/** NVIDIA's device plugin, on the nodes that have a GPU, for as long as there is one. */
import type { Cluster } from "../cluster/cluster.js";
import { GPU_LABEL } from "../kubernetes/labels.js";
import type { KubeObject } from "../kubernetes/objects.js";
import { membersOf } from "../cluster/record.js";
import { IMAGES } from "../versions.js";
import type { AppliedSet } from "../kubernetes/applied/inventory.js";

const SOCKETS = "/var/lib/kubelet/device-plugins";
const name = "kubewright-nvidia-device-plugin";
const labels = { "app.kubernetes.io/name": name };

const devicePlugin: KubeObject = {
  apiVersion: "apps/v1",
  kind: "DaemonSet",
  metadata: { name, namespace: "kube-system", labels },
  spec: {
    selector: { matchLabels: labels },
    template: {
      metadata: { labels },
      spec: {
        nodeSelector: { [GPU_LABEL]: "true" },
        tolerations: [{ operator: "Exists" }],
        priorityClassName: "system-node-critical",
        automountServiceAccountToken: false,
        containers: [
          {
            name: "device-plugin",
            image: IMAGES.nvidiaDevicePlugin,
            securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
            volumeMounts: [{ name: "sockets", mountPath: SOCKETS }],
          },
        ],
        volumes: [{ name: "sockets", hostPath: { path: SOCKETS, type: "Directory" } }],
      },
    },
  },
};

/** The GPUs of an adopted machine are its owner's business, like its containerd configuration. */
export function gpuSet({ record }: Pick<Cluster, "record">): AppliedSet {
  const needed = membersOf(record).some((member) => member.gpus > 0 && !member.adopted);
  return { id: "gpu", objects: needed ? [devicePlugin] : [], ours: true };
}
