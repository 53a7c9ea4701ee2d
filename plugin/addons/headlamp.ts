/** Headlamp. Its account has no rights: whoever opens it logs in with a token of their own. */
import type { KubeObject } from "../kubernetes/objects.js";
import { IMAGES } from "../versions.js";
import type { NodeAddon } from "./addon.js";

const PORT = 4466;
const name = "headlamp";
const namespace = "kubewright-headlamp";
const labels = { "app.kubernetes.io/name": name };

const container = {
  name,
  image: IMAGES.headlamp,
  args: ["-in-cluster", "-plugins-dir=/headlamp/plugins"],
  ports: [{ name: "http", containerPort: PORT, protocol: "TCP" }],
  readinessProbe: { httpGet: { path: "/", port: PORT } },
  resources: { requests: { cpu: "20m", memory: "64Mi" } },
  securityContext: {
    runAsNonRoot: true,
    runAsUser: 100,
    runAsGroup: 101,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"] },
    seccompProfile: { type: "RuntimeDefault" },
  },
};

const objects: KubeObject[] = [
  { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
  { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } },
  {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name, namespace, labels },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { serviceAccountName: name, containers: [container] } },
    },
  },
  {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name, namespace, labels },
    spec: { selector: labels, ports: [{ name: "http", port: 80, targetPort: PORT, protocol: "TCP" }] },
  },
];

export const headlamp: NodeAddon = {
  name,
  switch: {
    input: "dashboard",
    node: "dashboard",
    description: "Whether to run Headlamp, a web interface for the cluster.",
  },
  images: () => [IMAGES.headlamp],
  objects: () => objects,
};
