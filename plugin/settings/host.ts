import { parse } from "smol-toml";
import * as z from "zod";
import semver from "semver";
import { messageOf } from "../errors.js";
import { setting } from "./define.js";
import { flag } from "./values.js";

/** The names that `ignore_checks` takes. */
export const waivableChecks = [
  "os",
  "architecture",
  "cpu",
  "memory",
  "disk",
  "cgroups",
  "kernel",
  "containerd",
  "software",
  "packages",
  "cni",
  "ports",
  "swap",
  "node-name",
  "machine-id",
  "node-address",
  "clock",
  "ranges",
  "routes",
] as const;

const address = z
  .string()
  .trim()
  .refine((text) => /^https?:\/\/[^\s"'\\]+$/.test(text) && URL.canParse(text), "must be an http or https URL")
  .refine((text) => !/^\w+:\/\/[^/]*@/.test(text), "must not hold credentials: name a secret instead")
  .transform((text) => text.replace(/\/+$/, ""));
const optionalAddress = z
  .union([z.literal(""), address])
  .prefault("")
  .meta({ type: "string" });

const fingerprint = z
  .string()
  .transform((text) => text.replace(/\s/g, "").toUpperCase())
  .refine((text) => /^([0-9A-F]{40})?$/.test(text), "must be the 40 hexadecimal digits of an OpenPGP fingerprint");

const credentials = {
  username: z.string().default("").describe("The user to log in as."),
  password_secret: z.string().default("").describe("The secret that holds that user's password."),
};
const bothOrNeither = (value: { username: string; password_secret: string }): boolean =>
  Boolean(value.username) === Boolean(value.password_secret);
const incomplete = "needs both username and password_secret, or neither";

const registry = z
  .strictObject({
    mirrors: z.array(address).prefault([]).describe("The URLs of mirrors, which are tried first."),
    ca_file: z.string().default("").describe("The certificate of the CA that signed the registry's own."),
    insecure: flag.prefault(false).describe("Whether to accept any certificate."),
    ...credentials,
  })
  .refine(bothOrNeither, incomplete);

const registryName = z
  .string()
  .regex(/^(_default|[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d+)?)$/i, "must be a registry's host, such as docker.io");

const packageRepository = z.strictObject({
  url: address.prefault("https://pkgs.k8s.io").describe("The repository of Kubernetes' packages."),
  key_fingerprint: fingerprint
    .refine(Boolean, "must not be empty")
    .prefault("DE15B14486CD377B9E876E1A234654DA9A296436")
    .describe("The fingerprint of its signing key."),
  key_url: optionalAddress.describe("Where that key is, if not in the repository."),
  containerd: z
    .enum(["auto", "distribution", "docker"])
    .default("auto")
    .describe("Whose containerd package to install."),
  containerd_url: address.prefault("https://download.docker.com/linux").describe("Docker's repository, or a mirror."),
  containerd_key_fingerprint: fingerprint.prefault("").describe("The fingerprint of its signing key, if not Docker's."),
});

const bypassed = z
  .string()
  .trim()
  .regex(/^[\w.*:/[\]-]+$/, "must be one host, domain or range");
const proxy = z
  .strictObject({
    http: optionalAddress.describe("The proxy for http URLs."),
    https: optionalAddress.describe("The proxy for https URLs."),
    no_proxy: z
      .array(bypassed)
      .default([])
      .describe("Hosts, domains and ranges to reach directly, besides the cluster's."),
    ...credentials,
  })
  .refine(bothOrNeither, incomplete);

const toml = z.string().superRefine((text, context) => {
  try {
    parse(text);
  } catch (error) {
    context.addIssue({ code: "custom", message: messageOf(error).split("\n")[0] });
  }
});

/** The properties of a Cluster that decide how its machines are prepared. */
export const hostSettingsShape = {
  install_from: setting(z.enum(["packages", "bundle", "preinstalled"]), {
    default: "packages",
    blueprints: "all",
    description: "Where the machines get containerd and the Kubernetes programs.",
  }),
  bundle_file: setting(z.string(), {
    default: "",
    blueprints: "all",
    description: "The archive that `kubewright bundle` made. It is used when install_from is bundle.",
  }),
  package_repository: setting(packageRepository, {
    default: {},
    blueprints: "all",
    description: "Where packages come from. A mirror must have the layout of pkgs.k8s.io.",
  }),
  registries: setting(z.record(registryName, registry), {
    default: {},
    blueprints: "all",
    description: "How the machines reach image registries. Each key is a registry's host, or _default.",
  }),
  proxy: setting(proxy, { default: {}, blueprints: "all", description: "An HTTP proxy for the machines." }),
  containerd_config: setting(toml, {
    default: "",
    type: "textarea",
    blueprints: "all",
    description: "TOML that is merged over kubewright's configuration of containerd.",
  }),
  ignore_checks: setting(z.array(z.enum(waivableChecks)), {
    default: [],
    blueprints: "all",
    description: "The preflight checks to waive.",
  }),
};

export type HostSettings = z.infer<z.ZodObject<typeof hostSettingsShape>>;

/** 1.6.5 mended CNI for Weave. From Kubernetes 1.36 on, containerd supports it only with 2.2 and later. */
export function leastContainerd(kubernetes: string): string {
  return semver.minor(kubernetes) >= 36 ? "2.2.0" : "1.6.5";
}

export function containerdIsUsable(installed: string | undefined, kubernetes: string): boolean {
  return installed !== undefined && semver.gte(installed, leastContainerd(kubernetes));
}
