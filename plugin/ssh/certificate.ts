/** Reads OpenSSH's user certificates, as its PROTOCOL.certkeys describes them. */
import { strings, WireReader } from "./wire.js";

export interface Certificate {
  blob: Buffer;
  /** The public key that it certifies. */
  key: Buffer;
  principals: string[];
  /** In seconds since 1970. */
  validAfter: number;
  validBefore: number;
}

const SUFFIX = "-cert-v01@openssh.com";

/** How many fields a public key has after its type. */
function fieldCount(type: string): number {
  return (type.includes("ed25519") ? 1 : 2) + (type.startsWith("sk-") ? 1 : 0);
}

/** Returns undefined for a plain key, or for damaged data. */
export function parseCertificate(blob: Buffer): Certificate | undefined {
  try {
    const reader = new WireReader(blob);
    const type = reader.string().toString();
    if (!type.endsWith(SUFFIX)) return undefined;
    reader.string(); // The nonce.
    const fields = Array.from({ length: fieldCount(type) }, () => reader.string());
    reader.bytes(8 + 4); // The serial number and the kind.
    reader.string(); // The identifier.
    const principals: string[] = [];
    for (const list = new WireReader(reader.string()); !list.done;) principals.push(list.string().toString());
    const time = (): number => Number(reader.bytes(8).readBigUInt64BE());
    const key = strings(type.replace(SUFFIX, type.startsWith("sk-") ? "@openssh.com" : ""), ...fields);
    return { blob, key, principals, validAfter: time(), validBefore: time() };
  } catch {
    return undefined;
  }
}

/** Why a server may refuse it, as the end of a sentence. The server decides: it may map principals to other users. */
export function certificateFault(certificate: Certificate, user: string, now = Date.now() / 1000): string | undefined {
  const { principals, validAfter, validBefore } = certificate;
  const date = (seconds: number): string =>
    new Date(Math.min(seconds * 1000, 8.64e15)).toISOString().replace(".000", "");
  if (now >= validBefore) return `expired at ${date(validBefore)}`;
  if (now < validAfter) return `is not valid before ${date(validAfter)}`;
  if (principals.length > 0 && !principals.includes(user)) return `is for ${principals.join(", ")}, not for ${user}`;
  return undefined;
}
