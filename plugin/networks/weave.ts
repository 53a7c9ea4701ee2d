/** Weave Net, from the fork that carried it on. Its old download address is dead, so the objects are rendered here. */
import { createHash, randomBytes } from "node:crypto";
import * as z from "zod";
import type { Cluster } from "../cluster/cluster.js";
import { membersOf } from "../cluster/record.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { accountWithRole, containersOf, type KubeObject, objectsIn } from "../kubernetes/objects.js";
import { base64 } from "../kubernetes/kubeconfig.js";
import type { Settings } from "../settings/cluster.js";
import { readSource } from "../settings/sources.js";
import { sh } from "../ssh/shell.js";
import { needsIpv4AndKubeProxy, type Network, type Rollout } from "./network.js";
import { KEEP_FIREWALL, RAISE_FIREWALL, USE_BACKEND } from "./weave-firewall.js";
import { VERSIONS } from "../versions.js";
import { readInputs } from "../kinds/inputs.js";
import { setting } from "../settings/define.js";
import { atLeast, flag, text } from "../settings/values.js";

/** The name of its DaemonSet and its Secret. */
const name = "weave-net";
const namespace = "kube-system";

const options = z.strictObject({
  mtu: atLeast(576).optional().describe("The pods' MTU."),
  password_secret: text
    .optional()
    .describe("The secret that holds a password of your own, in place of a generated one."),
  fast_datapath: flag.prefault(true).describe("Whether to use the kernel's Open vSwitch datapath."),
  multicast: flag.prefault(false).describe("Whether multicast reaches all pods, whatever their network policies say."),
  network_policy: flag.prefault(true).describe("Whether to run the policy controller."),
  registry: text.prefault("docker.io/rajchaudhuri").describe("Where the images come from."),
  iptables_backend: z.enum(["nft", "legacy"]).optional().describe("The default is that of the first machine."),
});

const inputs = { weave: setting(options, { default: {}, description: "The options of the weave network." }) };
const optionsIn = (settings?: Settings): z.output<typeof options> => readInputs(inputs, settings).weave;

/** The image of the router ("kube") or of the policy controller ("npc"). */
const imageOf = (part: string, settings?: Settings): string =>
  `${optionsIn(settings).registry}/weave-${part}:${VERSIONS.weave}`;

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
    image: imageOf(part, settings),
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
  const weave = optionsIn(settings);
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

interface RunningWeave {
  /** Whether its routers were started without a password. */
  open: boolean;
  password?: string;
  backend?: string;
}

/** The cluster itself holds the password and the backend, so adopt and restore keep them too. */
export function runningWeaveIn(objects: KubeObject[]): RunningWeave {
  const secret = objects.find(({ kind }) => kind === "Secret")?.data as { password?: string } | undefined;
  const router = containersOf(objects.find(({ kind }) => kind === "DaemonSet")).find(({ name }) => name === "weave");
  const variable = (wanted: string): { value?: string } | undefined => router?.env?.find(({ name }) => name === wanted);
  return {
    open: Boolean(router) && !variable("WEAVE_PASSWORD"),
    password: secret?.password ? Buffer.from(secret.password, "base64").toString() : undefined,
    backend: variable("IPTABLES_BACKEND")?.value,
  };
}

async function suppliedPassword({ ctx, settings }: Cluster): Promise<string | undefined> {
  const secret = optionsIn(settings).password_secret;
  return secret ? readSource(ctx, "weave", { secret }) : undefined;
}

async function rollout(cluster: Cluster): Promise<Rollout> {
  const { settings, record, ctx } = cluster;
  const script = sh`kubectl -n kube-system get secret,daemonset ${name} --ignore-not-found -o json`;
  const running = runningWeaveIn(objectsIn(await onMaster(cluster, "look at Weave", script)));
  // Routers with different passwords refuse each other, so only the user's own secret changes a running mesh.
  const kept = running.open ? undefined : (running.password ?? randomBytes(32).toString("base64url"));
  const password = (await suppliedPassword(cluster)) || kept;
  if (!password) {
    ctx.logger.warn("Weave was installed without a password. Set weave.password_secret to encrypt its traffic.");
  }
  const backend =
    optionsIn(settings).iptables_backend ?? running.backend ?? membersOf(record)[0]?.iptablesBackend ?? "nft";
  const objects = weaveObjects(settings, backend, password);
  if (!running.backend || password === (running.open ? undefined : running.password)) return { objects };
  // A rolling restart would keep the mesh split in two until the last router had the new password.
  const restart = sh`kubectl -n kube-system delete pods -l ${`name=${name}`} --wait=false`;
  return {
    objects,
    losses: ["Traffic between nodes stops while all of Weave restarts with a new password."],
    finish: () => onMaster(cluster, "restart Weave with its new password", restart),
  };
}

export const weave: Network = {
  name: "weave",
  inputs,
  faults: needsIpv4AndKubeProxy,
  images: (settings) =>
    ["kube", ...(optionsIn(settings).network_policy ? ["npc"] : [])].map((part) => imageOf(part, settings)),
  objects: async (cluster) => weaveObjects(cluster.settings, "nft", await suppliedPassword(cluster)),
  rollout,
  // Weave's own firewall narrows these to the cluster's machines.
  needs: () => ({
    ports: ["6783/tcp", "6783-6784/udp"],
    firewall: [
      { name: "ESP", ufw: [["allow", "to", "any", "proto", "esp"]], firewalld: { kind: "protocol", value: "esp" } },
    ],
  }),
  cleanUp: {
    paths: ["/var/lib/weave"],
    links: ["weave", "datapath", "vxlan-6784"],
    rules: "(^:|-[Ajg] )WEAVE",
    remove: sh`for set in $(ipset list -n 2>/dev/null | grep -E '^(weave|kubewright-weave)'); do ipset destroy "$set" 2>/dev/null || true; done`,
  },
};
