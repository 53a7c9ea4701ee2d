/** Where the lab keeps things, and how it numbers its hosts. */
import { join } from "node:path";
import { KubewrightError } from "../../plugin/errors.js";
import { packageRoot } from "../../plugin/home.js";

/** What is slow to build. It outlives `lab down`. */
export const CACHE = "/var/cache/kubewright-lab";
/** Labs with different names run side by side, and share only the cache. */
export const LAB_NAME = ["kubewright-lab", process.env.KUBEWRIGHT_LAB_NAME?.replace(/\W/g, "_")]
  .filter(Boolean)
  .join("-");
export const STATE = `/var/lib/${LAB_NAME}`;
/** Locks and runc's records, which must not outlive a restart of the machine. */
export const RUNTIME = `/run/${LAB_NAME}`;

export const SERVED = join(STATE, "served");
export const SSH_KEY = join(STATE, "id_ed25519");
export const INPUTS_FILE = join(STATE, "inputs.yaml");
export const SSH_USER = "ops";

export const NAMESPACE = LAB_NAME;
export const NAMESPACE_FILE = `/run/netns/${NAMESPACE}`;
export const GATEWAY = "10.77.0.1";
export const REPOSITORY_URL = `http://${GATEWAY}`;
export const REGISTRY_URL = `http://${GATEWAY}:5000`;
export const FILES_URL = `http://${GATEWAY}/files`;

export const DEFAULT_VERSION = "1.34.3";
export const LAST_HOST = 200;

export function addressOf(host: number): string {
  return `10.77.0.${10 + host}`;
}

/** A unique local address. The lab has no IPv6 router. */
export function ipv6AddressOf(host: number): string {
  return `fd77::${10 + host}`;
}

export function nameOf(host: number): string {
  return `node${host}`;
}

export function folderOf(host: number): string {
  return join(STATE, "hosts", String(host));
}

/** Reads a host's number from `3`, `node3` or `10.77.0.13`. */
export function parseHost(text: string): number {
  const [, number, lastOctet] = /^(?:(?:node)?(\d+)|10\.77\.0\.(\d+))$/.exec(text) ?? [];
  const host = number ? Number(number) : Number(lastOctet) - 10;
  if (host >= 1 && host <= LAST_HOST) return host;
  throw new KubewrightError({
    code: "lab-bad-argument",
    message: `"${text}" is not a lab host.`,
    advice: `Give a number from 1 to ${LAST_HOST}, a name such as node3, or an address such as ${addressOf(3)}.`,
  });
}

/** The words that start this package's CLI. */
export function cliCommand(): [string, string] {
  return [process.execPath, join(packageRoot(), "dist/bin/kubewright.js")];
}
