/** Checks and records host keys, in OpenSSH's known_hosts format. */
import { spawnSync } from "node:child_process";
import { createHash, createHmac } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { ServerHostKeyAlgorithm } from "ssh2";
import { KubewrightError, messageOf } from "../errors.js";
import type { HostKeyPolicy, Route } from "./route.js";
import { typeOf } from "./wire.js";
import { writePrivately } from "../home.js";

export interface KnownKey {
  file: string;
  line: number;
  revoked: boolean;
  key: Buffer;
}

export const HOST_KEY_ALGORITHMS: ServerHostKeyAlgorithm[] = [
  "ssh-ed25519",
  "ecdsa-sha2-nistp256",
  "ecdsa-sha2-nistp384",
  "ecdsa-sha2-nistp521",
  "rsa-sha2-512",
  "rsa-sha2-256",
];

export function fingerprintOf(key: Buffer): string {
  return `SHA256:${createHash("sha256").update(key).digest("base64").replace(/=+$/, "")}`;
}

function namesHost(field: string, name: string): boolean {
  if (field.startsWith("|1|")) {
    const [salt = "", hash] = field.slice(3).split("|");
    return createHmac("sha1", Buffer.from(salt, "base64")).update(name).digest("base64") === hash;
  }
  const matching = field.split(",").filter((pattern) => {
    const positive = pattern.replace(/^!/, "");
    if (!/[*?]/.test(positive)) return positive.toLowerCase() === name.toLowerCase();
    const literal = positive.replace(/[.+^${}()|[\]\\]/g, "\\$&");
    return new RegExp(`^${literal.replaceAll("*", ".*").replaceAll("?", ".")}$`, "i").test(name);
  });
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith("!"));
}

function withFile<T>(file: string, use: () => T): T {
  try {
    return use();
  } catch (cause) {
    throw new KubewrightError({
      code: "ssh-known-hosts-unusable",
      message: `${file} cannot be used for host keys: ${messageOf(cause)}.`,
      advice: "Correct the file or its permissions, or set ssh.known_hosts_file.",
    });
  }
}

function linesOf(file: string): string[] {
  if (!existsSync(file)) return [];
  return withFile(file, () => {
    const text = readFileSync(file, "utf8");
    // No line would match, and so a changed key would pass for a new one.
    if (/(\w\0){8}/.test(text)) throw new Error("it is in UTF-16, not UTF-8");
    return text.split(/\n|\r(?!\n)/);
  });
}

function entriesFor({ name, files }: HostKeyPolicy): (KnownKey & { isAuthority: boolean })[] {
  return files.flatMap((file) =>
    linesOf(file).flatMap((text, index) => {
      // Each of hundreds of machines reads the lines of all.
      if (!/[*?|]/.test(text) && !text.toLowerCase().includes(name.toLowerCase())) return [];
      const [, marker, hosts, key] = /^\s*(?:(@\S+)\s+)?([^#\s]\S*)\s+\S+\s+(\S+)/.exec(text) ?? [];
      if (!hosts || !key || !namesHost(hosts, name)) return [];
      const kind = { revoked: marker === "@revoked", isAuthority: marker === "@cert-authority" };
      return [{ file, line: index + 1, ...kind, key: Buffer.from(key, "base64") }];
    }),
  );
}

export function knownKeys(policy: HostKeyPolicy): KnownKey[] {
  return entriesFor(policy).filter(({ isAuthority }) => !isAuthority);
}

/** RevokedHostKeys. As in OpenSSH, a file that cannot be read refuses every key. */
function isInRevocationFile(file: string, key: Buffer): boolean {
  return withFile(file, () => {
    const text = readFileSync(file, "latin1");
    if (!text.startsWith("SSHKRL")) return text.replace(/^\s*#.*/gm, "").includes(key.toString("base64"));
    const folder = mkdtempSync(join(tmpdir(), "kubewright-ssh-"));
    try {
      writeFileSync(join(folder, "key.pub"), `${typeOf(key)} ${key.toString("base64")}\n`);
      const query = spawnSync("ssh-keygen", ["-Q", "-f", file, join(folder, "key.pub")], { encoding: "utf8" });
      if (query.status !== 0 && query.status !== 1) throw query.error ?? new Error(query.stderr.trim());
      return query.status === 1;
    } finally {
      rmSync(folder, { recursive: true });
    }
  });
}

/** A server has a key of each type, so asking for a type that is not on record would look like a change. */
export function preferredAlgorithms(known: KnownKey[]): ServerHostKeyAlgorithm[] {
  const types = known.filter(({ revoked }) => !revoked).map(({ key }) => typeOf(key));
  const onRecord = types.flatMap((type) =>
    HOST_KEY_ALGORITHMS.filter((algorithm) => algorithm.replace(/^rsa-.*/, "ssh-rsa") === type),
  );
  return [...new Set([...onRecord, ...HOST_KEY_ALGORITHMS])];
}

export function refuseRevoked(route: Route, known: KnownKey[], key: Buffer): void {
  const entry = known.find((entry) => entry.revoked && entry.key.equals(key));
  const { revocationFile: list } = route.hostKeys;
  const source = entry ? `${entry.file}:${entry.line}` : list && isInRevocationFile(list, key) && list;
  if (!source) return;
  throw new KubewrightError({
    code: "ssh-host-key-revoked",
    message: `The host key of ${route.address} is revoked in ${source}.`,
    advice: "Give the machine new host keys.",
  });
}

/** Throws unless the key may be used. */
export function checkHostKey(route: Route, known: KnownKey[], key: Buffer): "known" | "new" {
  refuseRevoked(route, known, key);
  const trusted = known.filter(({ revoked }) => !revoked);
  if (trusted.some((entry) => entry.key.equals(key))) return "known";
  const subject = `The host key of ${route.isBastion ? "the bastion " : ""}${route.address}, ${fingerprintOf(key)},`;
  const trust = `run: kubewright trust ${route.address}`;
  const [old] = trusted;
  if (old) {
    throw new KubewrightError({
      code: "ssh-host-key-changed",
      message: `${subject} is not the one in ${old.file}:${old.line}.`,
      advice: `Someone may be intercepting the connection. If the machine was rebuilt, ${trust}`,
    });
  }
  if (!route.hostKeys.strict) return "new";
  const authority = entriesFor(route.hostKeys).find(({ isAuthority }) => isAuthority);
  const unused = authority
    ? ` kubewright does not check host certificates, so the @cert-authority in ${authority.file}:${authority.line} does not count.`
    : "";
  throw new KubewrightError({
    code: "ssh-host-key-unknown",
    message: `${subject} is not on record, and strict checking is on.${unused}`,
    advice: `Check the fingerprint and add the key to ${route.hostKeys.files[0]}, or ${trust}`,
  });
}

/** Appends, so that processes which meet new machines at the same time lose nothing. */
export function recordHostKey({ name, files: [file] }: HostKeyPolicy, key: Buffer): void {
  const separator = linesOf(file).at(-1) ? "\n" : "";
  withFile(file, () => {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    appendFileSync(file, `${separator}${name} ${typeOf(key)} ${key.toString("base64")}\n`, { mode: 0o600 });
  });
}

/** Takes the host's name off its entries in the file that we write. Other hosts on the same line keep their key. */
export function forgetHostKeys({ name, files: [file] }: HostKeyPolicy): void {
  if (!existsSync(file)) return;
  const kept = linesOf(file).flatMap((text) => {
    const [, field, rest] = /^\s*([^#@\s]\S*)(\s.*)/s.exec(text) ?? [];
    if (!field || !namesHost(field, name)) return [text];
    const others = field.split(",").filter((host) => !host.startsWith("|1|") && host.toLowerCase() !== name);
    return others.length > 0 ? [`${others.join(",")}${rest}`] : [];
  });
  withFile(file, () => writePrivately(file, kept.join("\n")));
}
