/** Works out how to reach a machine, from its settings and the user's OpenSSH configuration. */
import { userInfo } from "node:os";
import { join } from "node:path";
import { KubewrightError } from "../errors.js";
import { expandHome, stateHome } from "../home.js";
import { configuredUser, directivesFor, expandCommand, expandPath, knownHostsFiles } from "./config.js";
import { joinAddress, splitAddress, type Login, type Machine, type SshSettings } from "../settings/machine.js";

export interface HostKeyPolicy {
  /** As known_hosts spells it: `host` or `[host]:port`. */
  name: string;
  /** New keys are recorded in the first. */
  files: [string, ...string[]];
  strict: boolean;
  /** RevokedHostKeys: a list of public keys, or a key revocation list. */
  revocationFile?: string;
}

/** One SSH server. Equal routes share a connection. */
export interface Route {
  /** The name that the user knows it by. */
  address: string;
  isBastion: boolean;
  host: string;
  port: number;
  user: string;
  family?: 4 | 6;
  bindAddress?: string;
  login: Login;
  /** The configuration's IdentityFile lines, without OpenSSH's defaults. One of them may be "none". */
  identityFiles: string[];
  certificateFiles: string[];
  identitiesOnly: boolean;
  agentSocket?: string;
  hostKeys: HostKeyPolicy;
  proxyCommand?: string;
  via?: Route;
}

const MAX_HOPS = 8;

const FAMILIES: Record<string, 4 | 6 | undefined> = { inet: 4, inet6: 6 };

/** A bastion borrows the machine's key if it has none, but is never sent the machine's password. */
function loginOf(own: Login, ssh: SshSettings): Login {
  const { password_file, password_secret } = own;
  const hasOwn = own.key_file ?? own.key_secret ?? password_file ?? password_secret ?? own.agent;
  const { key_file, key_secret, passphrase_file, passphrase_secret, certificate_file, certificate_secret, agent } =
    hasOwn === undefined ? ssh : own;
  const keys = { key_file, key_secret, passphrase_file, passphrase_secret, certificate_file, certificate_secret };
  return { ...keys, agent, password_file, password_secret };
}

function agentSocketOf(identityAgent = "SSH_AUTH_SOCK"): string | undefined {
  if (identityAgent === "none") return undefined;
  const variable = /^(?:\$|(?=SSH_AUTH_SOCK$))(\w+)$/.exec(identityAgent)?.[1];
  return variable ? process.env[variable] : identityAgent;
}

function invalidProxy(message: string): KubewrightError {
  return new KubewrightError({
    code: "ssh-config-invalid",
    message,
    advice: "Correct ProxyJump or ProxyCommand in the SSH configuration, or set ssh.bastion.",
  });
}

/** A bastion of the settings has the machines' user, unless the settings or the configuration give it its own. */
async function resolveBastion(bastion: Login & { address: string }, ssh: SshSettings): Promise<Route> {
  const written = splitAddress(bastion.address)!;
  const user = written.user ?? bastion.user ?? (await configuredUser(written, ssh.config_file)) ?? ssh.user;
  return resolveHop(bastion.address, { ...bastion, user }, ssh, 1);
}

/** `earlier` are the jumps that lead to this one. They take the place of its own ProxyJump or ProxyCommand. */
async function resolveHop(
  address: string,
  own: Login,
  ssh: SshSettings,
  depth: number,
  earlier: string[] = [],
): Promise<Route> {
  const written = splitAddress(address);
  if (!written) throw invalidProxy(`${address} is not an SSH address.`);
  if (depth > MAX_HOPS) throw invalidProxy(`The jumps through ${address} form a loop.`);
  const target = { host: written.host, port: written.port ?? own.port, user: written.user ?? own.user };
  const directives = await directivesFor(target, ssh.config_file);
  const first = (name: string): string | undefined => directives(name)[0];
  const host = first("hostname") ?? target.host;
  const port = target.port ?? Number(first("port") ?? 22);
  const user = target.user ?? first("user") ?? userInfo().username;
  const destination = { alias: target.host, host, port, user, hostKeyAlias: first("hostkeyalias") };
  const expand = (path: string): string => expandPath(path, destination);
  const paths = (name: string): string[] => directives(name).map(expand);

  const route: Route = {
    address: joinAddress(written.host, written.port),
    isBastion: depth > 0,
    host,
    port,
    user,
    family: FAMILIES[first("addressfamily") ?? "any"],
    bindAddress: first("bindaddress"),
    login: loginOf(own, ssh),
    identityFiles: paths("identityfile"),
    certificateFiles: paths("certificatefile"),
    identitiesOnly: first("identitiesonly") === "yes",
    agentSocket: agentSocketOf(paths("identityagent")[0]),
    hostKeys: {
      name: (destination.hostKeyAlias ?? (port === 22 ? host : `[${host}]:${port}`)).toLowerCase(),
      files: ssh.known_hosts_file
        ? [expandHome(ssh.known_hosts_file)]
        : [join(stateHome(), "known_hosts"), ...knownHostsFiles(directives).map(expand)],
      // This is how ssh prints "yes". It prints "ask" by default, and kubewright cannot ask.
      strict: ssh.strict_host_keys ?? first("stricthostkeychecking") === "true",
      revocationFile: paths("revokedhostkeys").find((path) => path !== "none"),
    },
  };

  if (depth === 0 && ssh.bastion) {
    return ssh.bastion.address === "none" ? route : { ...route, via: await resolveBastion(ssh.bastion, ssh) };
  }
  // ssh prints only the one of ProxyJump and ProxyCommand that came first. It puts IPv4 addresses in brackets too.
  const jumps =
    earlier.length > 0
      ? earlier
      : (first("proxyjump")
          ?.replace(/\[([^:\]]+)\]/g, "$1")
          .split(",") ?? []);
  // "Host *" with a ProxyJump matches the bastion too.
  if (jumps.length > 0 && jumps.at(-1) !== address) {
    return { ...route, via: await resolveHop(jumps.at(-1)!, {}, ssh, depth + 1, jumps.slice(0, -1)) };
  }
  const command = first("proxycommand");
  if (!command || command === "none") return route;
  if (first("proxyusefdpass") === "yes") {
    throw invalidProxy(`${address} has ProxyUseFdpass, but its ProxyCommand must relay on standard input and output.`);
  }
  return { ...route, proxyCommand: expandCommand(command, destination) };
}

export function routeTo(machine: Machine): Promise<Route> {
  return resolveHop(machine.address, machine.ssh, machine.ssh, 0);
}

export function describeRoute(route: Route): string {
  return `${route.isBastion ? "the bastion " : ""}${route.user}@${joinAddress(route.host, route.port)}`;
}
