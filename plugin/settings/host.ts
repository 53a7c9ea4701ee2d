import { parse } from "smol-toml";
import * as z from "zod";
import { messageOf } from "../errors.js";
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
const optionalAddress = z.union([z.literal(""), address]).default("");

const fingerprint = z
  .string()
  .transform((text) => text.replace(/\s/g, "").toUpperCase())
  .refine((text) => /^([0-9A-F]{40})?$/.test(text), "must be the 40 hexadecimal digits of an OpenPGP fingerprint");

const credentials = { username: z.string().default(""), password_secret: z.string().default("") };
const bothOrNeither = (value: { username: string; password_secret: string }): boolean =>
  Boolean(value.username) === Boolean(value.password_secret);
const incomplete = "needs both username and password_secret, or neither";

const registry = z
  .strictObject({
    mirrors: z.array(address).default([]),
    ca_file: z.string().default(""),
    insecure: flag.default(false),
    ...credentials,
  })
  .refine(bothOrNeither, incomplete);

const registryName = z
  .string()
  .regex(/^(_default|[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d+)?)$/i, "must be a registry's host, such as docker.io");

/** The properties of a Cluster that decide how its machines are prepared. */
export const hostSettingsShape = {
  install_from: z.enum(["packages", "bundle", "preinstalled"]).default("packages"),
  bundle_file: z.string().default(""),
  package_repository: z
    .strictObject({
      url: address.default("https://pkgs.k8s.io"),
      key_fingerprint: fingerprint
        .refine(Boolean, "must not be empty")
        .default("DE15B14486CD377B9E876E1A234654DA9A296436"),
      key_url: optionalAddress,
      containerd: z.enum(["auto", "distribution", "docker"]).default("auto"),
      containerd_url: address.default("https://download.docker.com/linux"),
      containerd_key_fingerprint: fingerprint.default(""),
    })
    .prefault({}),
  registries: z.record(registryName, registry).default({}),
  proxy: z
    .strictObject({
      http: optionalAddress,
      https: optionalAddress,
      no_proxy: z
        .array(
          z
            .string()
            .trim()
            .regex(/^[\w.*:/[\]-]+$/, "must be one host, domain or range"),
        )
        .default([]),
      ...credentials,
    })
    .refine(bothOrNeither, incomplete)
    .prefault({}),
  containerd_config: z
    .string()
    .superRefine((text, context) => {
      try {
        parse(text);
      } catch (error) {
        context.addIssue({ code: "custom", message: messageOf(error).split("\n")[0] });
      }
    })
    .default(""),
  ignore_checks: z.array(z.enum(waivableChecks)).default([]),
};

export type HostSettings = z.infer<z.ZodObject<typeof hostSettingsShape>>;

/** A dual-stack range is two ranges with a comma between them. */
export function rangesOf(cidrs: string): string[] {
  return cidrs.split(",").map((cidr) => cidr.trim());
}
