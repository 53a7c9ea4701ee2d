/** Weave Net, from the fork that carried it on. Its old download address is dead, so the objects are rendered here. */
import { createHash } from "node:crypto";
import { accountWithRole, type KubeObject } from "../kubernetes/objects.js";
import { base64 } from "../kubeadm/kubeconfig.js";
import type { Settings } from "../settings/cluster.js";
import { weaveImage } from "../versions.js";
import { KEEP_FIREWALL, RAISE_FIREWALL, USE_BACKEND } from "./weave-firewall.js";

/** The name of its DaemonSet and its Secret. */
export const WEAVE = "weave-net";
const name = WEAVE;
const namespace = "kube-system";

const image = ({ weave }: Settings, part: "kube" | "npc"): string => weaveImage(part, weave.registry);

export function networkImages(settings: Settings): string[] {
  if (settings.network !== "weave" || settings.existing) return [];
  return [image(settings, "kube"), ...(settings.weave.network_policy ? [image(settings, "npc")] : [])];
}

const HOST_PATHS: Record<string, { path: string; type?: string }> = {
  "cni-bin": { path: "/opt" },
  "cni-bin2": { path: "/home" },
  "cni-conf": { path: "/etc" },
  modules: { path: "/lib/modules" },
  data: { path: "/var/lib/weave" },
  dbus: { path: "/var/lib/dbus" },
  "machine-id": { path: "/etc/machine-id" },
  xtables: { path: "/run/xtables.lock", type: "FileOrCreate" },
};

function container(settings: Settings, part: "kube" | "npc", env: object[], mounts: Record<string, string>): object {
  return {
    image: image(settings, part),
    imagePullPolicy: "IfNotPresent",
    securityContext: { privileged: true },
    env,
    volumeMounts: Object.entries({ ...mounts, xtables: "/run/xtables.lock" }).map(([volume, mountPath]) => ({
      name: volume,
      mountPath,
      readOnly: volume === "dbus" || volume === "machine-id" || undefined,
    })),
  };
}

/** Kubernetes expands $(NAME) in a command, and reads $$ as one dollar sign. */
const shell = (script: string): string[] => ["/bin/sh", "-c", script.split("$").join("$$")];

function podSpec(settings: Settings, backend: string, encrypted: boolean): object {
  const { weave } = settings;
  const variables = (values: Record<string, string | undefined>): object[] =>
    Object.entries(values).flatMap(([key, value]) => (value === undefined ? [] : { name: key, value }));
  // Weave guesses the backend by counting rules, and guesses wrong on a machine that has none.
  const shared = [
    { name: "HOSTNAME", valueFrom: { fieldRef: { apiVersion: "v1", fieldPath: "spec.nodeName" } } },
    ...variables({ IPTABLES_BACKEND: backend, EXPECT_NPC: weave.network_policy ? "1" : "0" }),
  ];
  const router = [
    ...shared,
    ...variables({
      INIT_CONTAINER: "true",
      IPALLOC_RANGE: settings.pod_cidr,
      CHECKPOINT_DISABLE: "1",
      WEAVE_MTU: weave.mtu?.toString(),
      WEAVE_NO_FASTDP: weave.fast_datapath ? undefined : "1",
    }),
    ...(encrypted ? [{ name: "WEAVE_PASSWORD", valueFrom: { secretKeyRef: { name, key: "password" } } }] : []),
  ];
  const resources = { requests: { cpu: "50m" } };
  const installs = {
    "cni-bin": "/host/opt",
    "cni-bin2": "/host/home",
    "cni-conf": "/host/etc",
    modules: "/lib/modules",
  };
  const reads = { data: "/weavedb", dbus: "/host/var/lib/dbus", "machine-id": "/host/etc/machine-id" };
  const controller = {
    name: "weave-npc",
    command: shell(`${USE_BACKEND}\nexec /usr/bin/weave-npc --log-level=info --allow-mcast=${weave.multicast}`),
  };
  return {
    hostNetwork: true,
    dnsPolicy: "ClusterFirstWithHostNet",
    serviceAccountName: name,
    priorityClassName: "system-node-critical",
    tolerations: ["NoSchedule", "NoExecute"].map((effect) => ({ effect, operator: "Exists" })),
    initContainers: [
      { name: "raise-firewall", command: shell(RAISE_FIREWALL), ...container(settings, "kube", shared, {}) },
      {
        name: "weave-init",
        command: shell(`${USE_BACKEND}\nexec /home/weave/init.sh`),
        ...container(settings, "kube", shared, installs),
      },
    ],
    containers: [
      {
        name: "weave",
        command: ["/home/weave/launch.sh"],
        ...container(settings, "kube", router, reads),
        readinessProbe: { httpGet: { host: "127.0.0.1", path: "/status", port: 6784 } },
        resources,
      },
      { name: "firewall", command: shell(KEEP_FIREWALL), ...container(settings, "kube", shared, {}) },
      ...(weave.network_policy ? [{ ...controller, ...container(settings, "npc", shared, {}), resources }] : []),
    ],
    volumes: Object.entries(HOST_PATHS).map(([volume, hostPath]) => ({ name: volume, hostPath })),
  };
}

export function weaveObjects(settings: Settings, backend: string, password?: string): KubeObject[] {
  const metadata = { name, namespace, labels: { name } };
  const read = ["get", "list", "watch"];
  const apiVersion = "rbac.authorization.k8s.io/v1";
  // A new password must restart the routers. The digest is cut so short that it cannot confirm a guess.
  const annotations = password && {
    "kubewright.io/password": createHash("sha256").update(password).digest("hex").slice(0, 4),
  };
  return [
    ...accountWithRole(name, namespace, [
      { apiGroups: [""], resources: ["pods", "namespaces", "nodes"], verbs: read },
      { apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs: read },
      { apiGroups: [""], resources: ["nodes/status"], verbs: ["patch", "update"] },
    ]),
    {
      apiVersion,
      kind: "Role",
      metadata,
      rules: [
        { apiGroups: [""], resources: ["configmaps"], verbs: ["create"] },
        { apiGroups: [""], resources: ["configmaps"], resourceNames: [name], verbs: ["get", "update"] },
      ],
    },
    {
      apiVersion,
      kind: "RoleBinding",
      metadata,
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name },
      subjects: [{ kind: "ServiceAccount", name, namespace }],
    },
    ...(password ? [{ apiVersion: "v1", kind: "Secret", metadata, data: { password: base64(password) } }] : []),
    {
      apiVersion: "apps/v1",
      kind: "DaemonSet",
      metadata,
      spec: {
        minReadySeconds: 5,
        selector: { matchLabels: { name } },
        updateStrategy: { type: "RollingUpdate" },
        template: { metadata: { labels: { name }, annotations }, spec: podSpec(settings, backend, Boolean(password)) },
      },
    },
  ];
}
