/** The properties of the Cluster node. Their defaults and descriptions are in plugin.yaml. */
import * as z from "zod";
import type { Context, Properties } from "../context.js";
import { hostSettingsShape } from "./host.js";
import { sshSchema } from "./machine.js";
import { WEAVE_REGISTRY } from "../versions.js";
import { kubeadmDocuments, readKubeadmSources } from "./kubeadm-config.js";
import { followKubeadmConfig } from "./kubeadm-inputs.js";
import { parseSettings } from "./parse.js";
import { hostBits, isAddress, isRange, parseEndpoint } from "./ranges.js";
import { flag, flags, kubernetesVersion, scalar, text, words } from "./values.js";

const matching = (pattern: RegExp, message: string): typeof text =>
  text.refine((given) => pattern.test(given), message);
const range = text.refine(isRange, { error: "must be a range, such as 172.30.0.0/16", abort: true });
const dnsName = matching(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, "must be a DNS name in lower case");

const extraFile = z
  .strictObject({
    path: matching(/^\/[\w./@-]+$/, "must be an absolute path"),
    file: text.optional(),
    secret: text.optional(),
    content: scalar.optional(),
    roles: words.pipe(z.array(z.enum(["master", "worker"], "must be master or worker")).min(1, "is empty")).optional(),
  })
  .refine(
    ({ file, secret, content }) => [file, secret, content].filter((source) => source !== undefined).length === 1,
    "needs exactly one of file, secret and content",
  );

const weave = z.strictObject({
  mtu: z.coerce.number().int().min(576).optional(),
  password_secret: text.optional(),
  fast_datapath: flag.default(true),
  multicast: flag.default(false),
  network_policy: flag.default(true),
  registry: text.default(WEAVE_REGISTRY),
  iptables_backend: z.enum(["nft", "legacy"]).optional(),
});

const manifest = z.strictObject({
  file: text.optional(),
  url: z.url({ protocol: /^https?$/ }).optional(),
  url_secret: text.optional(),
  secret: text.optional(),
  sha256: matching(/^[0-9a-f]{64}$/i, "must be 64 hexadecimal digits").optional(),
});

const externalEtcd = z.strictObject({
  endpoints: words,
  ca_file: text.optional(),
  cert_file: text.optional(),
  key_file: text.optional(),
  key_secret: text.optional(),
});

const fields = z.object({
  ...hostSettingsShape,
  ssh: sshSchema,
  kubernetes_version: kubernetesVersion,
  cluster_name: dnsName,
  image_repository: text.refine(Boolean, "is empty"),
  network: text.transform((name) => name.toLowerCase()).pipe(z.enum(["weave", "routed", "manifest", "none"])),
  weave,
  network_manifest: manifest,
  pod_cidr: range,
  service_cidr: range
    .refine((cidr) => hostBits(cidr) >= 4, "is too small: DNS takes the range's base + 10, so use /28 or larger")
    .refine((cidr) => hostBits(cidr) <= 20, "is too large: Kubernetes takes /12 at most (/108 for IPv6)"),
  dns_domain: dnsName,
  dns_enabled: flag,
  kube_proxy: flag,
  virtual_ip: text.refine((ip) => !ip || isAddress(ip), "must be an IP address"),
  control_plane_endpoint: text.refine((given) => !given || parseEndpoint(given), "must be host or host:port"),
  extra_sans: words,
  external_cloud_provider: flag,
  external_etcd: externalEtcd,
  api_server_args: flags,
  controller_manager_args: flags,
  scheduler_args: flags,
  kube_proxy_args: flags,
  extra_files: z.array(extraFile),
  kubeadm_config: kubeadmDocuments,
  snapshots: z.strictObject({
    schedule: matching(/^[\w *:.,/~+-]*$/, "must be a systemd calendar time, such as daily").default(""),
    keep: z.coerce.number().int().min(1).default(7),
  }),
  batch_size: z.coerce.number().int().min(1),
  secret_prefix: matching(/^[\w.-]*$/, "may hold only letters, digits, dots, dashes and underscores"),
  existing: flag,
  join_command_secret: text,
  join_command_file: text,
});

/** The inputs as they were given, each valid by itself. */
export type Inputs = z.output<typeof fields>;

function faultsOf(value: Inputs): { input: string; message: string }[] {
  const faults: { input: string; message: string }[] = [];
  const refuse = (input: string, message: string): void => void faults.push({ input, message });
  if (value.virtual_ip && value.control_plane_endpoint) refuse("virtual_ip", "excludes control_plane_endpoint");
  if (value.install_from === "bundle" && !value.bundle_file)
    refuse("bundle_file", "is needed to install from a bundle");
  const { file, url, url_secret, secret } = value.network_manifest;
  if (value.network === "manifest" && [file, url, url_secret, secret].filter(Boolean).length !== 1) {
    refuse("network_manifest", "needs exactly one of file, url, url_secret and secret");
  }
  if (["weave", "routed"].includes(value.network) && !value.existing) {
    if (value.pod_cidr.includes(":")) refuse("pod_cidr", `must be IPv4 for the ${value.network} network`);
    if (!value.kube_proxy) refuse("kube_proxy", `is needed by the ${value.network} network`);
  }
  const { endpoints, ca_file, cert_file, key_file, key_secret } = value.external_etcd;
  const given = [ca_file, cert_file, key_file ?? key_secret].filter(Boolean).length;
  if (endpoints.some((url) => !/^https?:\/\//.test(url))) refuse("external_etcd", "endpoints must be URLs");
  if (given !== 0 && given !== 3) refuse("external_etcd", "needs ca_file, cert_file and a key together");
  return faults;
}

function revise(inputs: Inputs, input: keyof Inputs, value: unknown): Inputs | string {
  const { data, error } = fields.shape[input].safeParse(value);
  if (error) return `that input ${error.issues[0]?.message}`;
  const revised = { ...inputs, [input]: data };
  const [fault] = faultsOf(revised);
  return fault ? `${fault.input} ${fault.message}` : revised;
}

export const clusterSchema = fields
  .check(({ value, issues }) => {
    for (const { input, message } of faultsOf(value))
      issues.push({ code: "custom", path: [input], message, input: value });
  })
  .transform((inputs) => followKubeadmConfig(inputs, revise));

export type Settings = z.output<typeof clusterSchema>;

/** Validates the Cluster's properties, with the files that `kubeadm_config` names. */
export async function readSettings(ctx: Pick<Context, "secrets">, properties: Properties): Promise<Settings> {
  const kubeadm_config = await readKubeadmSources(ctx, properties.kubeadm_config ?? []);
  return parseSettings(clusterSchema, { ...properties, kubeadm_config });
}
