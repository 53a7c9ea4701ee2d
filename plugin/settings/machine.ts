/** Machines and SSH settings, as users write them. */
import ipaddr from "ipaddr.js";
import * as z from "zod";
import { KubewrightError } from "../errors.js";
import { labelItems, labelsIn, taintItems, taintsIn, wellFormed } from "./labels.js";
import type { Taint } from "./node.js";
import { explainEmpty, strictMapping } from "./parse.js";
import { isAddress } from "./ranges.js";
import { flag, OR_TEXT } from "./values.js";

const text = z.string().trim().min(1);
const PORT = "must be a port from 1 to 65535";
const port = z
  .union([z.number(), z.string().trim().regex(/^\d+$/, PORT).transform(Number)], PORT)
  .pipe(z.number().int(PORT).min(1, PORT).max(65535, PORT))
  .meta({ type: "integer", minimum: 1, maximum: 65535 });
const optional = (description: string, schema = text) => schema.optional().describe(description);

const login = {
  user: optional("The user to log in as. It must be root or have sudo."),
  port: port.optional().describe("The SSH port."),
  key_file: optional(
    "A private key.",
    text.refine((path) => !path.includes("PRIVATE KEY"), "must be a path, not the key"),
  ),
  key_secret: optional(
    "The secret that holds the key.",
    text.refine((name) => !/\s/.test(name), "must be the name of a secret, not the key"),
  ),
  passphrase_file: optional("A file that holds the key's passphrase."),
  passphrase_secret: optional("The secret that holds the key's passphrase."),
  certificate_file: optional("The SSH certificate of the key."),
  certificate_secret: optional("The secret that holds that certificate."),
  password_file: optional("A file that holds the login password."),
  password_secret: optional("The secret that holds the login password."),
  agent: flag.optional().describe("Whether to offer the keys of the SSH agent."),
};

const ADDRESS = "must be a host name or IP address, or user@address:port";
const address = text
  .refine((value) => splitAddress(value) !== undefined, ADDRESS)
  .describe("A host name or IP address, or user@address:port.");
const asMapping = (value: unknown): unknown => (typeof value === "string" ? { address: value } : value);

const settings = {
  ...login,
  sudo_password_file: optional("A file that holds the password for sudo."),
  sudo_password_secret: optional("The secret that holds the password for sudo."),
  config_file: optional("OpenSSH's client configuration, or none."),
  known_hosts_file: optional("The only file of host keys to read and write."),
  strict_host_keys: flag.optional().describe("Whether to refuse a machine whose host key is not on record."),
  bastion: z
    .preprocess(asMapping, strictMapping({ address, ...login }))
    .meta(OR_TEXT)
    .optional()
    .describe("A machine to connect through. The address none turns off one that ssh or ProxyJump names."),
};

export const sshSchema = strictMapping(settings);
export type SshSettings = z.output<typeof sshSchema>;
export type Login = Pick<SshSettings, keyof typeof login>;

const entry = strictMapping({
  address,
  node_address: optional("The address that other nodes reach it at.", text.refine(isAddress, "must be an IP address")),
  second_address: optional(
    "On a dual-stack cluster, its address of the other family.",
    text.refine(isAddress, "must be an IP address"),
  ),
  node_name: optional("The name of its Node. The default is its host name."),
  labels: labelItems.check(wellFormed("labels")).optional().describe("Labels for its Node, which win over the pool's."),
  taints: taintItems.check(wellFormed("taints")).optional().describe("Taints for its Node, besides the pool's."),
  ...settings,
});
const entrySchema = z.preprocess(asMapping, entry);

/** The forms that `parseMachines` reads. */
export const machineList = z.array(z.union([address, entry])).meta(OR_TEXT);

export interface Machine {
  /** Its identity: the host or alias, and ":port" if the machine's own entry has a port. */
  address: string;
  nodeAddress?: string;
  secondAddress?: string;
  nodeName?: string;
  labels?: Record<string, string>;
  taints?: Taint[];
  ssh: SshSettings;
}

export interface Address {
  user?: string;
  /** Without brackets. */
  host: string;
  port?: number;
}

/** Reads `[user@]host[:port]`. An IPv6 address needs brackets only before a port. */
export function splitAddress(written: string): Address | undefined {
  const [, user, rest = ""] = /^(?:ssh:\/\/)?(?:([^\s:]+)@)?([^@]*)$/.exec(written) ?? [];
  const [, bracketed, plain, digits] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(rest) ?? [undefined, rest];
  const number = digits === undefined ? undefined : Number(digits);
  if (number !== undefined && (number < 1 || number > 65535)) return undefined;
  if (bracketed !== undefined) {
    return ipaddr.IPv6.isValid(bracketed)
      ? { user, host: ipaddr.IPv6.parse(bracketed).toRFC5952String(), port: number }
      : undefined;
  }
  const valid = /^[\d.]+$/.test(plain ?? "") ? ipaddr.IPv4.isValidFourPartDecimal(plain!) : /^\w[\w.-]*$/.test(plain!);
  return valid ? { user, host: plain!, port: number } : undefined;
}

export function joinAddress(host: string, port?: number): string {
  if (port === undefined) return host;
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** `own` over `inherited`. A credential given in one form replaces an inherited one in the other. */
export function overrideLogin<T extends Login>(inherited: T, own: T): T {
  const given = Object.entries(own).filter(([, value]) => value !== undefined);
  const credential = (key: string): string => key.replace(/_(file|secret)$/, "");
  const replaced = new Set(given.map(([key]) => credential(key)));
  const kept = Object.entries(inherited).filter(([key]) => !replaced.has(credential(key)));
  return Object.fromEntries([...kept, ...given]) as T;
}

function parseMachine(entry: unknown, position: number, defaults: SshSettings, input: string): Machine {
  const parsed = entrySchema.safeParse(entry, { error: explainEmpty });
  if (!parsed.success) {
    // What was typed is shown only if it cannot be user:password@host.
    const shown = typeof entry === "string" && !/:.*@/.test(entry) ? ` (${entry})` : "";
    const faults = parsed.error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(" "));
    throw new KubewrightError({
      code: "machine-invalid",
      input,
      faults: parsed.error.issues.map(({ path, message }) => ({
        input: [input, position - 1, ...path].join("."),
        message,
      })),
      message: `${input}, entry ${position}${shown}: ${[...new Set(faults)].join("; ")}.`,
      advice: "Write an address, user@address:port, or a mapping with address and any settings of ssh.",
    });
  }
  const { address, node_address, second_address, node_name, labels, taints, ...own } = parsed.data;
  const written = splitAddress(address)!;
  const ownPort = written.port ?? own.port;
  return {
    address: joinAddress(written.host, ownPort),
    ...(node_address && { nodeAddress: node_address }),
    ...(second_address && { secondAddress: second_address }),
    ...(node_name && { nodeName: node_name }),
    ...(labels && { labels: labelsIn(labels) }),
    ...(taints && { taints: taintsIn(taints) }),
    ssh: overrideLogin(defaults, { ...own, user: written.user ?? own.user, port: ownPort }),
  };
}

/** The entries of a list of machines, of one machine, or of addresses separated by commas or spaces. */
export function machineEntries(value: unknown): unknown[] {
  return [value ?? []]
    .flat()
    .flatMap((entry: unknown) => (typeof entry === "string" ? entry.split(/[\s,]+/).filter(Boolean) : [entry]));
}

export function parseMachines(value: unknown, defaults: SshSettings, input: string): Machine[] {
  const machines = machineEntries(value).map((entry, index) => parseMachine(entry, index + 1, defaults, input));
  const seen = new Set<string>();
  for (const machine of machines) {
    const key = joinAddress(splitAddress(machine.address)!.host.toLowerCase(), machine.ssh.port ?? 22);
    if (seen.has(key)) {
      throw new KubewrightError({
        code: "machine-duplicate",
        input,
        message: `${input} lists ${machine.address} twice.`,
        advice: "Remove one of the two entries.",
      });
    }
    seen.add(key);
  }
  return machines;
}
