/** Expands the tokens of ssh_config(5), which `ssh -G` leaves as they are in key paths and in ProxyCommand. */
import { createHash } from "node:crypto";
import { homedir, hostname, userInfo } from "node:os";
import { expandHome } from "../home.js";
import { quote } from "./shell.js";

export interface Destination {
  alias: string;
  host: string;
  port: number;
  user: string;
  hostKeyAlias?: string;
}

function valueOf(token: string, { alias, host, port, user, hostKeyAlias }: Destination): string {
  const values: Record<string, (() => string) | undefined> = {
    "%": () => "%",
    C: () => createHash("sha1").update(`${hostname()}${host}${port}${user}`).digest("hex"),
    d: homedir,
    h: () => host,
    i: () => `${userInfo().uid}`,
    k: () => hostKeyAlias ?? alias,
    L: () => hostname().replace(/\..*/, ""),
    l: hostname,
    n: () => alias,
    p: () => `${port}`,
    r: () => user,
    u: () => userInfo().username,
  };
  return values[token]?.() ?? `%${token}`;
}

export function expandPath(path: string, destination: Destination): string {
  return expandHome(path).replace(/%(.)|\$\{(\w+)\}/g, (whole, token?: string, variable: string = "") =>
    token ? valueOf(token, destination) : (process.env[variable] ?? whole),
  );
}

/** The tokens often stand inside the command's own quotes, so plain values stay bare. */
export function expandCommand(command: string, destination: Destination): string {
  return command.replace(/%(.)/g, (_, token: string) => {
    const value = valueOf(token, destination);
    return /^[\w.:@/%-]+$/.test(value) ? value : quote(value);
  });
}
