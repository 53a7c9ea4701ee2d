/** Asks OpenSSH's own client, with `ssh -G`, what its configuration says about a host. */
import { execFile, type ExecFileException } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { homedir, hostname, userInfo } from "node:os";
import { join, resolve } from "node:path";
import pLimit from "p-limit";
import { createHash } from "node:crypto";
import { KubewrightError, messageOf } from "../errors.js";
import { expandHome, withTemporaryFolder } from "../home.js";
import type { Address } from "../settings/machine.js";
import { quote } from "./shell.js";

/** The values of a directive, by its name in lower case, as `ssh -G` prints them. */
export type Directives = (name: string) => string[];

const SYSTEM_CONFIG = "/etc/ssh/ssh_config";
/** With one IdentityFile given, ssh does not add its default ones, so the others are those of the configuration. */
const PLACEHOLDER_KEY = "/dev/null";
const MATCH_EXEC_MS = 60_000;
/** Every operation looks up its machines again. The cache expires so that `serve` notices an edited Include. */
const CACHE_MS = 60_000;
const cache = new Map<string, Promise<string>>();
const clients = pLimit(8);

interface Source {
  file: string;
  /** Without -F, ssh reads the system's configuration after the user's. */
  flags: string[];
}

/** The shell in which ssh runs `Match exec` and ProxyCommand. A service's account has none. */
export function userShell(): string {
  const { SHELL } = process.env;
  return !SHELL || /\/(nologin|false)$/.test(SHELL) ? "/bin/sh" : SHELL;
}

function sourceOf(configFile: string | undefined): Source | undefined {
  if (configFile === "none") return undefined;
  const file = resolve(expandHome(configFile ?? "~/.ssh/config"));
  // ssh looks in the account's home, and we follow $HOME.
  const isDefault = configFile === undefined && homedir() === accountHome();
  if (isDefault) return existsSync(file) || existsSync(SYSTEM_CONFIG) ? { file, flags: [] } : undefined;
  return configFile !== undefined || existsSync(file) ? { file, flags: ["-F", file] } : undefined;
}

/** A container may run under a user id that has no account. */
function accountHome(): string | undefined {
  try {
    return userInfo().homedir;
  } catch {
    return undefined;
  }
}

function invalid(message: string, advice = "Correct the file"): KubewrightError {
  return new KubewrightError({
    code: "ssh-config-invalid",
    message,
    advice: `${advice}, or set ssh.config_file to another file or to none.`,
  });
}

function textOf(file: string): string {
  try {
    return existsSync(file) ? readFileSync(file, "utf8") : "";
  } catch (cause) {
    throw invalid(`${file} cannot be read: ${messageOf(cause)}.`);
  }
}

function spawnSsh(words: string[]): Promise<{ error: ExecFileException | null; stdout: string; stderr: string }> {
  const options = { env: { ...process.env, SHELL: userShell() }, timeout: MATCH_EXEC_MS };
  return new Promise((resolve) => {
    const child = execFile("ssh", ["-G", "-T", ...words], options, (error, stdout, stderr) =>
      resolve({ error, stdout, stderr }),
    );
    child.stdin?.end();
  });
}

async function runSsh(words: string[]): Promise<string> {
  const { error, stdout, stderr } = await clients(spawnSsh, words);
  if (!error) return stdout;
  if (error.code === "ENOENT") {
    throw invalid("The SSH configuration is read by OpenSSH's client, and ssh is not on the PATH.", "Install it");
  }
  if (error.killed)
    throw invalid(`ssh -G did not end within ${MATCH_EXEC_MS / 1000} s.`, "Look for a Match exec that hangs");
  // "Host *" with a ProxyJump matches the bastion too.
  if (stderr.includes("jumphost loop") && words[0] !== "-oProxyJump=none")
    return runSsh(["-oProxyJump=none", ...words]);
  const complaint = stderr.trim().split(/\r?\n/).slice(0, 5).join("\n");
  // ssh prints the bytes of a byte order mark in octal.
  const marked = /\\357\\273\\277|\\377\\376|\\376\\377/.test(complaint);
  throw invalid(
    `OpenSSH refuses the SSH configuration:\n${complaint}`,
    marked ? "Save the file as UTF-8 without a byte order mark" : undefined,
  );
}

function cached(question: unknown[], ask: () => Promise<string>): Promise<string> {
  const key = JSON.stringify(question);
  let answer = cache.get(key);
  if (!answer) {
    cache.set(key, (answer = ask()));
    const forget = (): void => void cache.delete(key);
    answer.then(() => setTimeout(forget, CACHE_MS).unref(), forget);
  }
  return answer;
}

function parse(output: string): Directives {
  const lines = output.split("\n").filter((line) => line !== `identityfile ${PLACEHOLDER_KEY}`);
  return (name) => lines.filter((line) => line.startsWith(`${name} `)).map((line) => line.slice(name.length + 1));
}

/** `Match` sees the user and the port of `target`. With no configuration to read, every directive is empty. */
export async function directivesFor(target: Address, configFile: string | undefined): Promise<Directives> {
  const source = sourceOf(configFile);
  if (!source) return () => [];
  const words = [
    ...source.flags,
    `-oIdentityFile=${PLACEHOLDER_KEY}`,
    ...(target.user === undefined ? [] : ["-l", target.user]),
    ...(target.port === undefined ? [] : ["-p", `${target.port}`]),
    ...["--", target.host],
  ];
  const text = textOf(source.file);
  // ssh would take the whole file for one line, and say nothing if that is a comment.
  if (/\r[^\r\n]/.test(text))
    throw invalid(`Lines of ${source.file} end in a bare carriage return.`, "Save it with Unix line ends");
  return parse(await cached([words, text], () => runSsh(words)));
}

/** The User that the configuration sets. `ssh -G` alone cannot tell, since it prints the local name where none is set. */
export async function configuredUser(target: Address, configFile: string | undefined): Promise<string | undefined> {
  const [user] = (await directivesFor(target, configFile))("user");
  const source = sourceOf(configFile);
  if (!source || user !== userInfo().username) return user;
  // A copy, because Include would apply stricter rules to the file's permissions than -F does.
  const text = `${textOf(source.file)}\nHost *\n User not-${user}\n`;
  const ask = async (folder: string): Promise<string> => {
    await writeFile(join(folder, "config"), text);
    return runSsh(["-F", join(folder, "config"), "--", target.host]);
  };
  const output = await cached([target.host, text], () => withTemporaryFolder(ask));
  return parse(output)("user")[0] === user ? user : undefined;
}

/** ssh prints these paths on one line and without quotes, so only a space before / or ~ divides them. */
export function knownHostsFiles(directives: Directives): string[] {
  const listed = (name: string, defaults: string[]): string[] => {
    const [line] = directives(name);
    const isDefault = line === undefined || line === defaults.join(" ").replaceAll("~", accountHome() ?? "~");
    return isDefault ? defaults : line.split(/ (?=[/~])/).filter((path) => path !== "none");
  };
  return [
    ...listed("userknownhostsfile", ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"]),
    ...listed("globalknownhostsfile", ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"]),
  ];
}

export interface Destination {
  alias: string;
  host: string;
  port: number;
  user: string;
  hostKeyAlias?: string;
}

/** Expands the tokens of ssh_config(5), which `ssh -G` leaves as they are in key paths and in ProxyCommand. */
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
