/** The inputs that apply to the whole cluster. They are the properties of the Cluster node. */
import * as z from "zod";
import type { Context, Properties } from "../context.js";
import { VERSIONS } from "../versions.js";
import { defaultServiceRanges, ranges, SERVICE_RANGES, serviceRanges } from "./cidrs.js";
import { backupsSetting } from "./backups.js";
import { setting } from "./define.js";
import { rangeOf } from "./families.js";
import { hardeningShape, onOffOrAuto } from "./hardening.js";
import { hostSettingsShape } from "./host.js";
import { kubeadmDocuments, readKubeadmSources } from "./kubeadm-config.js";
import { followKubeadmConfig } from "./kubeadm-inputs.js";
import { sshSchema } from "./machine.js";
import { parseSettings } from "./parse.js";
import { isAddress, parseEndpoint } from "./ranges.js";
import { atLeast, flag, flags, kubernetesVersion, matching, scalar, text, words } from "./values.js";

const dnsName = matching(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, "must be a DNS name in lower case");

const extraFile = z
  .strictObject({
    path: matching(/^\/[\w./@-]+$/, "must be an absolute path").describe("Where the file goes on the machine."),
    file: text.optional().describe("A local file to copy."),
    secret: text.optional().describe("The secret that holds its content."),
    content: scalar.optional().describe("Its content."),
    roles: words
      .pipe(z.array(z.enum(["master", "worker"], "must be master or worker")).min(1, "is empty"))
      .optional()
      .describe("Which machines get it: master, worker or both."),
  })
  .refine(
    ({ file, secret, content }) => [file, secret, content].filter((source) => source !== undefined).length === 1,
    "needs exactly one of file, secret and content",
  );

const virtualIp = text.refine((ip) => !ip || isAddress(ip), "must be an IP address");
const endpoint = text.refine((given) => !given || parseEndpoint(given), "must be host or host:port");

const externalEtcd = z.strictObject({
  endpoints: words.prefault([]).describe("The URLs of its members."),
  ca_file: text.optional().describe("The certificate of its CA."),
  cert_file: text.optional().describe("The API server's client certificate."),
  key_file: text.optional().describe("The key of that certificate."),
  key_secret: text.optional().describe("The secret that holds that key."),
});

const snapshots = z.strictObject({
  schedule: matching(/^[\w *:.,/~+-]*$/, "must be a systemd calendar time, such as daily")
    .prefault("")
    .describe("When to take one, as a systemd calendar time such as daily."),
  keep: atLeast(1).prefault(7).describe("How many to keep."),
});

const machines = {
  ssh: setting(sshSchema, {
    default: {},
    type: "any",
    blueprints: "all",
    description: "How to log in to the machines. Credentials are files or names of secrets.",
  }),
  extra_files: setting(z.array(extraFile), {
    default: [],
    blueprints: "all",
    description: "Files to put on the machines. One that only the control plane reads goes to the masters alone.",
  }),
};

const software = {
  kubernetes_version: setting(kubernetesVersion, {
    default: VERSIONS.kubernetes,
    blueprints: "all",
    description: "The Kubernetes release, in quotes. On a running cluster, an upgrade applies a change.",
  }),
  image_repository: setting(text.refine(Boolean, "is empty"), {
    default: "registry.k8s.io",
    blueprints: "all",
    description: "The registry that the control plane's images come from.",
  }),
  ...hostSettingsShape,
};

const network = {
  network: setting(
    text.transform((name) => name.toLowerCase()),
    {
      default: "weave",
      frozen: true,
      blueprints: "all",
      description: "The pod network.",
    },
  ),
  pod_cidr: setting(ranges, {
    default: "10.32.0.0/12",
    frozen: true,
    blueprints: "all",
    description: "The range of pod addresses, or a list of an IPv4 and an IPv6 range for dual stack.",
  }),
  service_cidr: setting(serviceRanges, {
    default: SERVICE_RANGES.IPv4,
    frozen: true,
    blueprints: "all",
    description: `The range of Service addresses, or two for dual stack, where the default also has ${SERVICE_RANGES.IPv6}. The API is at the first range's base + 1, and DNS at its base + 10.`,
  }),
  dns_domain: setting(dnsName, {
    default: "cluster.local",
    frozen: true,
    blueprints: "all",
    description: "The cluster's DNS domain.",
  }),
  dns_enabled: setting(flag, { default: true, description: "Whether to run CoreDNS and point the kubelets at it." }),
  kube_proxy: setting(flag, {
    default: true,
    description: "Whether to run kube-proxy. Turn it off for a network that replaces it.",
  }),
  kube_proxy_args: setting(flags, { default: {}, description: "More flags for kube-proxy." }),
};

const controlPlane = {
  cluster_name: setting(dnsName, {
    default: "kubernetes",
    description: "The cluster's name in kubeadm's configuration and in its kubeconfig.",
  }),
  virtual_ip: setting(virtualIp, {
    default: "",
    description: "A free address on the masters' network, which keepalived keeps on a healthy master.",
  }),
  control_plane_endpoint: setting(endpoint, {
    default: "",
    description: "The host:port of your own load balancer for the API, in place of virtual_ip.",
  }),
  extra_sans: setting(words, {
    default: [],
    description: "More names and addresses for the API server's certificate.",
  }),
  external_cloud_provider: setting(flag, {
    default: false,
    blueprints: "all",
    description: "Whether a cloud controller manager, which you install, initialises the nodes.",
  }),
  external_etcd: setting(externalEtcd, {
    default: {},
    description: "An etcd of your own, in place of one on the masters.",
  }),
  api_server_args: setting(flags, {
    default: {},
    description: 'More flags for the API server, as a mapping or as "a=b c=d".',
  }),
  controller_manager_args: setting(flags, { default: {}, description: "More flags for the controller manager." }),
  scheduler_args: setting(flags, { default: {}, description: "More flags for the scheduler." }),
  kubeadm_config: setting(kubeadmDocuments, {
    default: [],
    blueprints: "all",
    description:
      "Documents that are merged over those that kubeadm is given. Each is a mapping, YAML text or {file: PATH}.",
  }),
};

const operations = {
  snapshots: setting(snapshots, { default: {}, description: "Regular etcd snapshots, which stay on each master." }),
  backups: backupsSetting,
  auto_renew_certificates: setting(onOffOrAuto, {
    default: "auto",
    type: "any",
    description:
      "Whether each master renews its certificates before they expire. With auto, all do but those made by plain kubeadm.",
  }),
  batch_size: setting(atLeast(1), {
    default: 3,
    blueprints: "all",
    description:
      "How many workers an update, upgrade or maintenance takes at a time. At most half are drained at once.",
  }),
  secret_prefix: setting(matching(/^[\w.-]*$/, "may hold only letters, digits, dots, dashes and underscores"), {
    default: "",
    blueprints: "all",
    description: "What the names of this cluster's secrets start with. Each cluster of one manager needs its own.",
  }),
  existing: setting(flag, {
    default: false,
    blueprints: "none",
    description: "Whether the cluster was made elsewhere, so that this deployment only adds workers.",
  }),
  join_command_secret: setting(text, {
    default: "",
    blueprints: "workers",
    description: "The secret that holds the `kubeadm join` command of an existing cluster.",
  }),
  join_command_file: setting(text, {
    default: "",
    blueprints: "workers",
    description: "A file that holds the `kubeadm join` command of an existing cluster.",
  }),
};

/** The headings under which the reference and the dashboard show the inputs. */
export const SECTIONS = {
  Machines: machines,
  Software: software,
  Network: network,
  "Control plane": controlPlane,
  Hardening: hardeningShape,
  Operations: operations,
};

const shape = { ...machines, ...software, ...network, ...controlPlane, ...hardeningShape, ...operations };
/** It keeps the keys that it does not know, because a network or an add-on defines and reads its own inputs. */
const fields = z.looseObject(shape) as unknown as z.ZodObject<typeof shape>;

type Name = keyof typeof shape;
type FrozenName = { [N in Name]: (typeof shape)[N]["definition"] extends { frozen: true } ? N : never }[Name];

export const FROZEN = (Object.keys(shape) as Name[]).filter(
  (name): name is FrozenName => "frozen" in shape[name].definition,
);

/** The inputs as they were given, each valid by itself. */
export type Inputs = z.output<typeof fields>;

export const DEFAULTS: Inputs = fields.parse({});

function faultsOf(value: Inputs): { input: string; message: string }[] {
  const faults: { input: string; message: string }[] = [];
  const refuse = (input: string, message: string): void => void faults.push({ input, message });
  if (value.virtual_ip && value.control_plane_endpoint) refuse("virtual_ip", "excludes control_plane_endpoint");
  if (value.install_from === "bundle" && !value.bundle_file)
    refuse("bundle_file", "is needed to install from a bundle");
  const { endpoints, ca_file, cert_file, key_file, key_secret } = value.external_etcd;
  const given = [ca_file, cert_file, key_file ?? key_secret].filter(Boolean).length;
  if (endpoints.some((url) => !/^https?:\/\//.test(url))) refuse("external_etcd", "endpoints must be URLs");
  if (given !== 0 && given !== 3) refuse("external_etcd", "needs ca_file, cert_file and a key together");
  return faults;
}

/**
 * Earlier releases built clusters on these networks whatever `kubeadm_config` said of IPv6 and kube-proxy. Such a
 * cluster must keep the inputs that it was built with, so they do not follow. Other networks list their own `faults`.
 */
function earlierNetworkFault({ network, existing, pod_cidr, kube_proxy }: Inputs): string | undefined {
  if (existing || !["weave", "routed"].includes(network)) return undefined;
  if (network === "weave" && pod_cidr.includes(":")) return "pod_cidr must be IPv4 for the weave network";
  if (!rangeOf(pod_cidr, "IPv4")) return `pod_cidr must be IPv4 or dual stack for the ${network} network`;
  return kube_proxy ? undefined : `kube_proxy is needed by the ${network} network`;
}

function revise(inputs: Inputs, input: keyof Inputs, value: unknown): Inputs | string {
  const { data, error } = fields.shape[input].safeParse(value);
  if (error) return `that input ${error.issues[0]?.message}`;
  const revised = { ...inputs, [input]: data };
  const [fault] = faultsOf(revised);
  return fault ? `${fault.input} ${fault.message}` : (earlierNetworkFault(revised) ?? revised);
}

export const clusterSchema = fields
  .check(({ value, issues }) => {
    for (const { input, message } of faultsOf(value))
      issues.push({ code: "custom", path: [input], message, input: value });
  })
  .transform((inputs) => {
    const settings = followKubeadmConfig(inputs, DEFAULTS, revise);
    const isGiven = inputs.service_cidr !== DEFAULTS.service_cidr || settings.followed.inputs.includes("service_cidr");
    return isGiven ? settings : { ...settings, service_cidr: defaultServiceRanges(settings.pod_cidr) };
  });

export type Settings = z.output<typeof clusterSchema>;

/** Validates the Cluster's properties, with the files that `kubeadm_config` names. */
export async function readSettings(ctx: Pick<Context, "secrets">, properties: Properties): Promise<Settings> {
  const kubeadm_config = await readKubeadmSources(ctx, properties.kubeadm_config ?? []);
  return parseSettings(clusterSchema, { ...properties, kubeadm_config });
}
