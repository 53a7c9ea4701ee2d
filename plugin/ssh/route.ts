/** Works out how to reach a machine, from its settings and the user's OpenSSH configuration. */
import { homedir, userInfo } from "node:os";
import { join } from "node:path";
import { KubewrightError } from "../errors.js";
import { expandHome, stateHome } from "../home.js";
import { directivesFor } from "./config.js";
import { joinAddress, splitAddress, type Login, type Machine, type SshSettings } from "./machine.js";
import { quote } from "./shell.js";

export interface HostKeyPolicy {
  /** As known_hosts spells it: `host` or `[host]:port`. */
  name: string;
  /** New keys are recorded in the first. */
  files: [string, ...string[]];
  strict: boolean;
}

/** One SSH server. Equal routes share a connection. */
export interface Route {
  /** The name that the user knows it by. */
  address: string;
  isBastion: boolean;
  host: string;
  port: number;
  user: string;
  login: Login;
  identityFiles: string[];
  identitiesOnly: boolean;
  agentSocket?: string;
  hostKeys: HostKeyPolicy;
  proxyCommand?: string;
  via?: Route;
}

const MAX_HOPS = 8;

function keysOf({ key_file, key_secret, passphrase_file, passphrase_secret, agent }: Login): Login {
  return { key_file, key_secret, passphrase_file, passphrase_secret, agent };
}

function invalidJump(message: string): KubewrightError {
  return new KubewrightError({
    code: "ssh-config-invalid",
    message,
    advice: "Correct ProxyJump in the SSH configuration, or set ssh.bastion.",
  });
}

function resolveHop(address: string, own: Login, ssh: SshSettings, depth: number, earlier: string[] = []): Route {
  const written = splitAddress(address.replace(/^ssh:\/\//, ""));
  if (!written) throw invalidJump(`${address} is not an SSH address.`);
  if (depth > MAX_HOPS) throw invalidJump(`The jumps through ${address} form a loop.`);
  const directives = directivesFor(written.host, ssh.config_file);
  const first = (name: string): string | undefined => directives(name)[0];
  const host = first("hostname")?.replaceAll("%h", written.host) ?? written.host;
  const port = written.port ?? own.port ?? Number(first("port") ?? 22);
  const user = written.user ?? own.user ?? first("user") ?? ssh.user ?? userInfo().username;
  const tokens: Record<string, string> = { h: host, p: `${port}`, r: user, n: written.host, d: homedir() };
  const expand = (text: string, protect = (value: string) => value): string =>
    text.replace(/%([hprnd%])/g, (_, token: string) => (token === "%" ? "%" : protect(tokens[token]!)));
  const paths = (name: string): string[] => directives(name).map((path) => expandHome(expand(path)));

  // A bastion borrows the machine's key if it has none, but is never sent the machine's password.
  const { password_file, password_secret } = own;
  const hasOwn = own.key_file ?? own.key_secret ?? password_file ?? password_secret ?? own.agent;
  const login = { ...keysOf(hasOwn === undefined ? ssh : own), password_file, password_secret };

  const userFiles = first("userknownhostsfile") ? paths("userknownhostsfile") : [expandHome("~/.ssh/known_hosts")];
  const agent = (paths("identityagent")[0] ?? "SSH_AUTH_SOCK").replace(/^SSH_AUTH_SOCK$/, "$$$&");
  const route: Route = {
    address: joinAddress(written.host, written.port),
    isBastion: depth > 0,
    host,
    port,
    user,
    login,
    identityFiles: paths("identityfile"),
    identitiesOnly: first("identitiesonly") === "yes",
    agentSocket: agent === "none" ? undefined : agent.startsWith("$") ? process.env[agent.slice(1)] : agent,
    hostKeys: {
      name: (first("hostkeyalias") ?? (port === 22 ? host : `[${host}]:${port}`)).toLowerCase(),
      files: ssh.known_hosts_file
        ? [expandHome(ssh.known_hosts_file)]
        : [join(stateHome(), "known_hosts"), ...userFiles, "/etc/ssh/ssh_known_hosts"],
      strict: ssh.strict_host_keys ?? first("stricthostkeychecking") === "yes",
    },
  };

  if (depth === 0 && ssh.bastion) {
    return ssh.bastion.address === "none"
      ? route
      : { ...route, via: resolveHop(ssh.bastion.address, ssh.bastion, ssh, 1) };
  }
  const jumps = earlier.length > 0 ? earlier : directives("proxyjump").join("").split(",").filter(Boolean);
  const last = jumps.at(-1);
  // "Host *" with a ProxyJump matches the bastion too.
  if (last && last !== "none" && last !== address) {
    return { ...route, via: resolveHop(last, {}, ssh, depth + 1, jumps.slice(0, -1)) };
  }
  const command = first("proxycommand");
  if (!command || command === "none") return route;
  // The tokens often stand inside the command's own quotes, so plain values stay bare.
  return { ...route, proxyCommand: expand(command, (value) => (/^[\w.:@/-]+$/.test(value) ? value : quote(value))) };
}

export function routeTo(machine: Machine): Route {
  return resolveHop(machine.address, machine.ssh, machine.ssh, 0);
}

export function describeRoute(route: Route): string {
  return `${route.isBastion ? "the bastion " : ""}${route.user}@${joinAddress(route.host, route.port)}`;
}
