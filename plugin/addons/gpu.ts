/** NVIDIA's device plugin, on the nodes that have a GPU, for as long as there is one. */
import { GPU_LABEL } from "../kubernetes/labels.js";
import type { KubeObject } from "../kubernetes/objects.js";
import { membersOf } from "../cluster/record.js";
import { IMAGES } from "../versions.js";
import type { AutomaticAddon } from "./addon.js";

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

export const gpu: AutomaticAddon = {
  name: "gpu",
  images: () => [IMAGES.nvidiaDevicePlugin],
  objects: () => [devicePlugin],
  // kubewright does not change containerd on an adopted machine, so it leaves its GPUs alone too.
  isNeeded: ({ record }) => membersOf(record).some((member) => member.gpus > 0 && !member.adopted),
};
