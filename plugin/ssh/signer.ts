/**
 * Logs in with keys that ssh2 cannot use. It drops certificates and FIDO keys from the agent's list, names a
 * certificate's signature after the certificate, and has no room for a FIDO signature's flags and counter.
 * So we send the signed request ourselves, through its private protocol object. That is why its version is pinned.
 */
import { sign } from "node:crypto";
import ssh2, { type Client, type ParsedKey } from "ssh2";
import { strings, typeOf } from "./wire.js";

export interface Signer {
  /** The public key or certificate. */
  blob: Buffer;
  /** Returns the whole signature, with its algorithm's name. An RSA key signs with SHA-256. */
  sign: (data: Buffer) => Promise<Buffer>;
}

interface Protocol {
  authPK: (user: string, key: ParsedKey, algorithm?: string, sign?: unknown) => void;
  authNone(user: string): void;
  _authsQueue: string[];
  _kex: { sessionID: Buffer };
  _cipher: { encrypt(packet: Buffer): void };
  _packetRW: { write: { allocStart: number; alloc(size: number): Buffer; finalize(packet: Buffer): Buffer } };
}

const USERAUTH_REQUEST = 50;
const ECDSA_HASHES: Record<string, string | undefined> = {
  "ecdsa-sha2-nistp256": "sha256",
  "ecdsa-sha2-nistp384": "sha384",
  "ecdsa-sha2-nistp521": "sha512",
};
const signers = new WeakMap<ParsedKey, Signer>();

/** A positive number in its shortest form, with a zero in front if its first bit would make it negative. */
function mpint(bytes: Buffer): Buffer {
  const digits = bytes.subarray(bytes.findIndex((byte) => byte !== 0));
  return digits[0]! >= 0x80 ? Buffer.concat([Buffer.of(0), digits]) : digits;
}

function signatureOf(key: ParsedKey, data: Buffer): Buffer {
  const pem = key.getPrivatePEM();
  if (key.type === "ssh-rsa") return strings("rsa-sha2-256", sign("sha256", data, pem));
  const hash = ECDSA_HASHES[key.type];
  if (!hash) return strings(key.type, sign(null, data, pem));
  const pair = sign(hash, data, { key: pem, dsaEncoding: "ieee-p1363" });
  const half = pair.length / 2;
  return strings(key.type, strings(mpint(pair.subarray(0, half)), mpint(pair.subarray(half))));
}

export function signerOf(key: ParsedKey): Signer {
  return { blob: key.getPublicSSH(), sign: (data) => Promise.resolve().then(() => signatureOf(key, data)) };
}

/** Makes a signer look like a private key to ssh2, which offers it to the server. `enableSigners` then signs. */
export function asKey(signer: Signer): ParsedKey {
  const anyKey = ssh2.utils.parseKey(strings("ssh-ed25519", Buffer.alloc(32)));
  const key = Object.assign(Object.create(anyKey) as ParsedKey, {
    type: typeOf(signer.blob).replace(/^ssh-rsa/, "rsa-sha2-256"),
    getPublicSSH: () => signer.blob,
    isPrivateKey: () => true,
  });
  signers.set(key, signer);
  return key;
}

/** RFC 4252, section 7. */
async function sendSigned(protocol: Protocol, user: string, algorithm: string, signer: Signer): Promise<void> {
  const request = Buffer.concat([
    Buffer.of(USERAUTH_REQUEST),
    strings(user, "ssh-connection", "publickey"),
    Buffer.of(1),
    strings(algorithm, signer.blob),
  ]);
  const signature = await signer
    .sign(Buffer.concat([strings(protocol._kex.sessionID), request]))
    .catch(() => undefined);
  // The server refuses this request, and so ssh2 goes on to the next offer.
  if (!signature) return protocol.authNone(user);
  const payload = Buffer.concat([request, strings(signature)]);
  const { write } = protocol._packetRW;
  const packet = write.alloc(payload.length);
  packet.set(payload, write.allocStart);
  protocol._authsQueue.push("publickey");
  protocol._cipher.encrypt(write.finalize(packet));
}

/** Call it after `client.connect`. */
export function enableSigners(client: Client): void {
  const protocol = (client as Client & { _protocol: Protocol })._protocol;
  const authPK = protocol.authPK.bind(protocol);
  protocol.authPK = (user, key, algorithm, sign) => {
    const signer = signers.get(key);
    if (!signer || !sign) return authPK(user, key, algorithm, sign);
    // It fails if the connection has ended meanwhile, and the client has reported that already.
    sendSigned(protocol, user, key.type, signer).catch(() => client.destroy());
  };
}
