/** Traefik on the host network of one pool's nodes. It answers 404 where no Ingress matches. */
import { POOL_LABEL } from "../kubernetes/labels.js";
import { accountWithRole, type KubeObject } from "../kubernetes/objects.js";
import type { Taint } from "../settings/node.js";
import { asName } from "../kubernetes/applied/inventory.js";

const PING_PORT = 10254;
const READ = ["get", "list", "watch"];

/** On a controller's Service, the pool whose nodes run it. */
export const INGRESS_POOL_LABEL = "kubewright.io/ingress-pool";

/** The name of its namespace, DaemonSet, role and IngressClass. */
export const traefikName = (pool: string): string => `traefik-${asName(pool)}`;

export function traefikObjects(pool: string, image: string, taints: Taint[]): KubeObject[] {
  const name = traefikName(pool);
  const labels = { "app.kubernetes.io/name": "traefik", "app.kubernetes.io/instance": name };
  const httpGet = { host: "127.0.0.1", port: PING_PORT, path: "/ping" };
  const container = {
    name: "traefik",
    image,
    args: [
      "--entrypoints.web.address=:80",
      "--entrypoints.websecure.address=:443",
      "--entrypoints.websecure.http.tls=true",
      `--entrypoints.traefik.address=127.0.0.1:${PING_PORT}`,
      "--ping=true",
      "--providers.kubernetesingress=true",
      `--providers.kubernetesingress.ingressclass=${name}`,
      `--providers.kubernetesingress.ingressendpoint.publishedservice=${name}/${name}`,
      "--global.checknewversion=false",
      "--global.sendanonymoususage=false",
    ],
    ports: [
      { name: "web", containerPort: 80, hostPort: 80, protocol: "TCP" },
      { name: "websecure", containerPort: 443, hostPort: 443, protocol: "TCP" },
    ],
    readinessProbe: { httpGet, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 5 },
    livenessProbe: { httpGet, initialDelaySeconds: 30, timeoutSeconds: 5, failureThreshold: 6 },
    resources: { requests: { cpu: "50m", memory: "64Mi" } },
    // Only root keeps a capability across exec, and the host's low ports need this one.
    securityContext: {
      runAsUser: 0,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"], add: ["NET_BIND_SERVICE"] },
    },
  };
  const pod = {
    serviceAccountName: name,
    hostNetwork: true,
    dnsPolicy: "ClusterFirstWithHostNet",
    nodeSelector: { [POOL_LABEL]: pool },
    tolerations: ["node-role.kubernetes.io/control-plane", ...new Set(taints.map(({ key }) => key))].map((key) => ({
      key,
      operator: "Exists",
    })),
    containers: [container],
  };
  const isDefault = { "ingressclass.kubernetes.io/is-default-class": String(pool === "workers") };
  return [
    {
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name, labels: { "pod-security.kubernetes.io/enforce": "privileged" } },
    },
    ...accountWithRole(name, name, [
      { apiGroups: [""], resources: ["services", "secrets", "nodes"], verbs: READ },
      { apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: READ },
      { apiGroups: ["networking.k8s.io"], resources: ["ingresses", "ingressclasses"], verbs: READ },
      { apiGroups: ["networking.k8s.io"], resources: ["ingresses/status"], verbs: ["update"] },
    ]),
    {
      apiVersion: "networking.k8s.io/v1",
      kind: "IngressClass",
      metadata: { name, annotations: isDefault },
      spec: { controller: "traefik.io/ingress-controller" },
    },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name, namespace: name, labels: { ...labels, [INGRESS_POOL_LABEL]: pool } },
      // The class keeps cloud controllers away. kubewright writes the nodes' addresses into the status.
      spec: {
        type: "LoadBalancer",
        loadBalancerClass: "kubewright.io/host-network",
        allocateLoadBalancerNodePorts: false,
        selector: labels,
        ports: container.ports.map((port) => ({ name: port.name, port: port.hostPort, protocol: port.protocol })),
      },
    },
    {
      apiVersion: "apps/v1",
      kind: "DaemonSet",
      metadata: { name, namespace: name, labels },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
    },
  ];
}
