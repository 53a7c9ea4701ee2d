/**
 * For several masters with no shared address. Each worker runs haproxy as a static pod, and each master uses its own API
 * server. The address that is published is that of one master, and moves to another when that one goes.
 */
import { createHash } from "node:crypto";
import type { ClusterNode } from "../cluster/cluster.js";
import { joinedMasters, membersOf } from "../cluster/record.js";
import type { ManagedFile } from "../host/system/files.js";
import { readInputs } from "../kinds/inputs.js";
import type { Settings } from "../settings/cluster.js";
import { setting } from "../settings/define.js";
import { toYaml } from "../settings/kubeadm-documents.js";
import { API_PORT, formatEndpoint } from "../settings/ranges.js";
import { matching } from "../settings/values.js";
import { sh } from "../ssh/shell.js";
import { IMAGES } from "../versions.js";
import type { EndpointKind } from "./endpoint.js";

const name = "kubewright-balancer";
const CONFIG = "/etc/kubewright/haproxy.cfg";
const MANIFEST = `/etc/kubernetes/manifests/${name}.yaml`;
const CA = "/etc/kubernetes/pki/ca.crt";
const LOCAL = { host: "127.0.0.1", port: API_PORT };

const inputs = {
  balancer_image: setting(matching(/^\S+$/, "must name an image"), {
    default: IMAGES.haproxy,
    description:
      "The haproxy that workers run if there are several masters, and no virtual_ip or control_plane_endpoint.",
  }),
};
const imageIn = (settings?: Settings): string => readInputs(inputs, settings).balancer_image;

/**
 * A master that has lost power closes no connection, so haproxy closes those to a master that fails its checks. That
 * takes under 20 s, and Kubernetes gives a silent node at least 40. An API server without anonymous access answers 401.
 */
export function haproxyConfig(masters: string[]): string {
  const servers = masters
    .toSorted()
    .map((host) => `  server ${host.replaceAll(":", "-")} ${formatEndpoint({ host, port: API_PORT })}\n`);
  return `# Written by kubewright.
global
  maxconn 1000
  nbthread 1
  log stdout format raw local0 notice
defaults
  mode tcp
  log global
  timeout connect 3s
  timeout check 5s
  timeout client 4h
  timeout server 4h
listen api
  bind ${formatEndpoint(LOCAL)}
  balance random
  retries 3
  option redispatch 1
  option httpchk GET /readyz
  http-check expect status 200,401
  default-server check check-ssl verify required ca-file ${CA} inter 4s fastinter 1s fall 3 rise 1 on-marked-down shutdown-sessions
${servers.join("")}`;
}

const configOf = ({ cluster }: ClusterNode): string =>
  haproxyConfig(joinedMasters(cluster.record).map(({ nodeAddress }) => nodeAddress));

/** The kubelet replaces the pod when its manifest changes, so the manifest holds this digest. */
const digestOf = (node: ClusterNode): string =>
  createHash("sha256")
    .update(configOf(node) + imageIn(node.cluster.settings))
    .digest("hex")
    .slice(0, 16);

function files(node: ClusterNode): ManagedFile[] {
  if (node.member.role === "master") return [];
  const mounts = Object.entries({ config: CONFIG, ca: CA });
  const container = {
    name: "haproxy",
    image: imageIn(node.cluster.settings),
    imagePullPolicy: "IfNotPresent",
    command: ["haproxy", "-db", "-f", CONFIG],
    resources: { requests: { cpu: "25m", memory: "32Mi" } },
    securityContext: {
      runAsUser: 99,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"] },
    },
    volumeMounts: mounts.map(([name, mountPath]) => ({ name, mountPath, readOnly: true })),
  };
  const annotations = { "kubewright.io/digest": digestOf(node) };
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, namespace: "kube-system", labels: { "app.kubernetes.io/name": name }, annotations },
    spec: {
      hostNetwork: true,
      priority: 2000001000,
      priorityClassName: "system-node-critical",
      // haproxy would wait for the kubelet's watches to end, with its port closed.
      terminationGracePeriodSeconds: 1,
      containers: [container],
      volumes: mounts.map(([name, path]) => ({ name, hostPath: { path, type: "File" } })),
    },
  };
  return [
    { path: CONFIG, content: configOf(node) },
    { path: MANIFEST, content: toYaml([pod]) },
  ];
}

export const nodeBalancer: EndpointKind = {
  inputs,
  isChosen: ({ record, pools = [] }) =>
    record.balanced ?? (!record.initialised && pools.some(({ role, hosts }) => role === "master" && hosts.length > 1)),
  address({ record }) {
    const masters = membersOf(record, "master");
    const first = masters.find(({ address }) => address === record.initOn) ?? masters[0];
    return record.endpoint ?? (first && { host: first.nodeAddress, port: API_PORT });
  },
  localAddress: ({ role, nodeAddress }) => (role === "master" ? { host: nodeAddress, port: API_PORT } : LOCAL),
  workerImages: (settings) => [imageIn(settings)],
  needs: (_settings, role) => (role === "worker" ? { localPorts: [`${API_PORT}/tcp`] } : {}),
  files,
  runsFiles: (node) =>
    sh`kubectl -n kube-system get pod ${`${name}-${node.member.name}`} -o 'jsonpath={.metadata.annotations.kubewright\.io/digest} {.status.phase}' |
      grep -qxF ${`${digestOf(node)} Running`} || { echo 'The new balancer does not run.' >&2; exit 1; }`,
  isInstalled: sh`[ -e ${MANIFEST} ]`,
  cleanUp: { paths: [MANIFEST, CONFIG] },
};
