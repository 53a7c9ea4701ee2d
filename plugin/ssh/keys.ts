/** Reads the text of a key file, or says why it cannot be used. */
import { createHash, createPrivateKey, type KeyObject } from "node:crypto";
import ssh2, { type ParsedKey } from "ssh2";
import { KubewrightError } from "../errors.js";
import { strings, typeOf, uint32, WireReader } from "./wire.js";

const OPENSSH_MAGIC = "openssh-key-v1\0";

/** A key that was pasted into another file often comes back indented, or with spaces at the ends of its lines. */
function tidy(written: string): string {
  const lines = written.trim().split(/\r\n?|\n/);
  // The comment of a PuTTY key is covered by its checksum.
  return lines.map((line) => (line.startsWith("Comment:") ? line : line.trim())).join("\n");
}

/** ssh2 reads an Ed25519 key only in OpenSSH's own format. */
function toOpenSsh(key: KeyObject): string {
  const { d = "", x = "" } = key.export({ format: "jwk" });
  const [seed, point] = [Buffer.from(d, "base64url"), Buffer.from(x, "base64url")];
  const fields = strings("ssh-ed25519", point, Buffer.concat([seed, point]), "");
  const secret = Buffer.concat([uint32(0), uint32(0), fields, Buffer.of(1, 2, 3, 4, 5)]);
  const body = [strings("none", "none", ""), uint32(1), strings(strings("ssh-ed25519", point), secret)];
  const base64 = Buffer.concat([Buffer.from(OPENSSH_MAGIC), ...body]).toString("base64");
  return `-----BEGIN OPENSSH PRIVATE KEY-----\n${base64}\n-----END OPENSSH PRIVATE KEY-----`;
}

/** Some clouds hand out PKCS #8 keys, which OpenSSH reads and ssh2 does not. OpenSSL also skips text around a key. */
function fromPem(text: string, passphrase?: string): string | undefined {
  try {
    const key = createPrivateKey({ key: text, passphrase: passphrase ?? "" });
    if (key.asymmetricKeyType === "ed25519") return toOpenSsh(key);
    return key.export({ type: key.asymmetricKeyType === "ec" ? "sec1" : "pkcs1", format: "pem" }).toString();
  } catch {
    return undefined;
  }
}

/** Decrypting a key is slow on purpose and blocks the process, so it is done once for all machines. */
const parsedKeys = new Map<string, ParsedKey | Error>();

function parseKey(written: string, passphrase?: string): ParsedKey | Error {
  const id = createHash("sha256").update(`${written}\0${passphrase}`).digest("hex");
  if (!parsedKeys.has(id)) {
    const text = tidy(written);
    parsedKeys.set(id, ssh2.utils.parseKey(fromPem(text, passphrase) ?? text, passphrase));
  }
  return parsedKeys.get(id)!;
}

export function privateKeyIn(text: string, passphrase?: string): ParsedKey | undefined {
  const key = parseKey(text, passphrase);
  return key instanceof Error || !key.isPrivateKey() ? undefined : key;
}

/** The key or certificate in a .pub file, or the public half that OpenSSH's and PuTTY's private keys show in the clear. */
export function publicKeyIn(written: string): Buffer | undefined {
  const text = tidy(written);
  const open = /^(?:ssh|ecdsa|sk)-\S+\s+(\S+)/m.exec(text) ?? /^Public-Lines: \d+\n([^:]+)\nPrivate-Lines:/m.exec(text);
  if (open) return Buffer.from(open[1]!, "base64");
  const body = /^-----BEGIN OPENSSH PRIVATE KEY-----\n([^-]+)/.exec(text)?.[1];
  try {
    const reader = new WireReader(Buffer.from(body ?? "", "base64"));
    reader.bytes(OPENSSH_MAGIC.length);
    for (let field = 0; field < 3; field++) reader.string();
    reader.uint32();
    return reader.string();
  } catch {
    return undefined;
  }
}

/** Explains why `privateKeyIn` found no key in a text. `label` is its path, or names its secret. */
export function unusableKey(label: string, written: string, passphrase?: string): KubewrightError {
  const text = tidy(written);
  const invalid = (message: string, advice: string): KubewrightError =>
    new KubewrightError({ code: "ssh-key-invalid", message: `${label} ${message}.`, advice });
  const key = parseKey(text, passphrase);
  const isPrivate = /PRIVATE KEY|^PuTTY-User-Key-File-/.test(text);
  const isLocked = text.includes("ENCRYPTED") || (key instanceof Error && /passphrase/i.test(key.message));
  const blob = publicKeyIn(text);

  if (!isPrivate && (blob ?? !(key instanceof Error))) {
    return invalid(
      "is a public key or a certificate, and the agent does not hold its private key",
      "Name the private key, not the .pub file, or load the private key with ssh-add.",
    );
  }
  if (blob && typeOf(blob).startsWith("sk-")) {
    return invalid(
      "is a FIDO key, which works only through the agent",
      "Load it with ssh-add, and run the command again.",
    );
  }
  if (text.startsWith("PuTTY-User-Key-File-") && !isLocked) {
    return invalid(
      "is in PuTTY's format",
      "Convert it with `puttygen KEY.ppk -O private-openssh -o KEY`, or with Conversions > Export OpenSSH key in PuTTYgen.",
    );
  }
  if (text.includes("BEGIN SSH2 ENCRYPTED PRIVATE KEY")) {
    return invalid("is in the format of ssh.com", "Convert it with `ssh-keygen -i -f OLD >NEW`.");
  }
  if (isPrivate && !text.includes("\n")) {
    return invalid("has lost its line breaks", "Store the key exactly as it is in its file.");
  }
  if (isLocked) {
    const space = passphrase?.endsWith(" ") ? " It ends with a space, which counts as part of it." : "";
    return new KubewrightError({
      code: "ssh-key-encrypted",
      message: passphrase === undefined ? `${label} is encrypted.` : `The passphrase does not open ${label}.${space}`,
      advice: "Load the key with ssh-add, or set ssh.passphrase_secret or ssh.passphrase_file.",
    });
  }
  return invalid(
    isPrivate ? "is damaged, or is a key of a kind that cannot be read" : "is not a private key",
    "Name an Ed25519, ECDSA or RSA private key. If ssh can use this one, load it with ssh-add.",
  );
}
