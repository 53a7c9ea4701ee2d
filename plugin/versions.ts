/**
 * The versions of other software that kubewright pins. A network or an add-on may also pin its own, in its file.
 */
export const VERSIONS = {
  kubernetes: "1.37.4",
  containerd: "2.3.5",
  runc: "1.4.3",
  cniPlugins: "1.9.1",
  /** The etcd images that an upgrade advises as a step toward the next series. */
  etcdBefore36: "3.5.24-0",
  etcdBefore37: "3.6.16-0",
  weave: "2.9.0",
  haproxy: "3.2.19",
  traefik: "3.7.20",
  headlamp: "0.45.0",
  nvidiaDevicePlugin: "0.20.1",
} as const;

export const IMAGES = {
  haproxy: `docker.io/library/haproxy:${VERSIONS.haproxy}-alpine`,
  traefik: `docker.io/library/traefik:v${VERSIONS.traefik}`,
  headlamp: `ghcr.io/headlamp-k8s/headlamp:v${VERSIONS.headlamp}`,
  nvidiaDevicePlugin: `nvcr.io/nvidia/k8s-device-plugin:v${VERSIONS.nvidiaDevicePlugin}`,
} as const;
