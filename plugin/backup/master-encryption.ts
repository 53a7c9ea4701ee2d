/**
 * The archives that masters seal, format 2. A master has a public key and a key that proves the archive's origin, both
 * derived from the passphrase, so it cannot open what it has sent. `openssl enc` has no mode that authenticates, so an
 * HMAC follows the ciphertext.
 */
import {
  createDecipheriv,
  createECDH,
  createHash,
  createHmac,
  type ECDH,
  pbkdf2Sync,
  timingSafeEqual,
} from "node:crypto";
import { type FileHandle, open } from "node:fs/promises";
import { type Script, sh } from "../ssh/shell.js";
import { damaged, HEADER_BYTES, makeHeader, MASTER_FORMAT } from "./header.js";

/** P-256, since a machine in FIPS mode has no X25519. */
const CURVE = "prime256v1";
const ORDER = 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551n;
/** What precedes the point in the DER of such a public key. */
const DER_START = Buffer.from("3059301306072a8648ce3d020106082a8648ce3d030107034200", "hex");
const CIPHERTEXT_AT = HEADER_BYTES + DER_START.length + 65;
const MAC_BYTES = 32;
const ITERATIONS = 10_000;

const hmac = (key: Buffer, text: string): Buffer => createHmac("sha256", key).update(text).digest();

function keysFrom(key: Buffer): { pair: ECDH; origin: Buffer } {
  const scalar = (BigInt(`0x${hmac(key, "private").toString("hex")}`) % (ORDER - 1n)) + 1n;
  const pair = createECDH(CURVE);
  pair.setPrivateKey(scalar.toString(16).padStart(64, "0"), "hex");
  return { pair, origin: hmac(key, "origin") };
}

/** The variables that `defineSeal` reads. The salt follows from the series, so that every operator derives the same. */
export async function sealingKeys(
  passphrase: string,
  series: string,
): Promise<Record<"seal_header" | "seal_public" | "seal_origin" | "seal_id", string>> {
  const salt = createHash("sha256").update(`kubewright-backup ${series}`).digest().subarray(0, 16);
  const { header, key } = await makeHeader(MASTER_FORMAT, passphrase, salt);
  const { pair, origin } = keysFrom(key);
  return {
    seal_header: header.toString("hex"),
    seal_public: Buffer.concat([DER_START, pair.getPublicKey()]).toString("hex"),
    seal_origin: origin.toString("hex"),
    seal_id: header.subarray(-4).toString("hex"),
  };
}

/**
 * Defines `seal COMMAND FILE`, which compresses and encrypts what the command prints, and reads the result back.
 * Keys pass only through `$work`. It needs `defineHmac`.
 */
export const defineSeal: Script = sh`seal() (
  command -v openssl >/dev/null || fail 'The machine lacks openssl.'
  unhex "$seal_public" >"$work/recipient"
  openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve -out "$work/once" &&
    openssl pkey -in "$work/once" -pubout -outform DER -out "$work/public" &&
    openssl pkeyutl -derive -inkey "$work/once" -peerform DER -peerkey "$work/recipient" -out "$work/shared" ||
    fail 'openssl could not make a key for the archive.'
  shared=$(hex <"$work/shared")
  [ \${#shared} = 64 ] && [ "$(wc -c <"$work/public")" = ${CIPHERTEXT_AT - HEADER_BYTES} ] ||
    fail 'openssl made a key of another form than expected.'
  printf 'cipher %s' "$shared" | hmac "$seal_origin" >"$work/password"
  cipher() { openssl enc "$1" -aes-256-ctr -nosalt -pbkdf2 -iter ${ITERATIONS} -md sha256 -pass "file:$work/password"; }
  { unhex "$seal_header"; cat "$work/public"; "$1" | gzip | cipher -e; } >"$2" &&
    [ "$(tail -c +${CIPHERTEXT_AT + 1} "$2" | cipher -d | gzip -d | sha256)" = "$("$1" | sha256)" ] &&
    mac=$(hmac "$(printf 'mac %s' "$shared" | hmac "$seal_origin")" <"$2") && [ \${#mac} = 64 ] && unhex "$mac" >>"$2" ||
    fail 'The archive could not be written and read back. The disk may be full.'
)`;

async function bytesAt(handle: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await handle.read({ buffer: Buffer.alloc(length), position });
  return buffer.subarray(0, bytesRead);
}

async function* bytesBetween(handle: FileHandle, start: number, end: number): AsyncGenerator<Buffer> {
  const step = 1 << 20;
  for (let at = start; at < end; at += step) yield await bytesAt(handle, at, Math.min(step, end - at));
}

/** Reads the file twice, so that it yields nothing before all has been authenticated. */
export async function* unsealFromMaster(file: string, key: Buffer): AsyncGenerator<Buffer, void> {
  const handle = await open(file);
  try {
    const end = (await handle.stat()).size - MAC_BYTES;
    if (end <= CIPHERTEXT_AT) throw damaged(file, "it ends after its header");
    const { pair, origin } = keysFrom(key);
    const point = (await bytesAt(handle, 0, CIPHERTEXT_AT)).subarray(HEADER_BYTES + DER_START.length);
    let shared: string;
    try {
      shared = pair.computeSecret(point).toString("hex");
    } catch {
      throw damaged(file, "its public key is malformed");
    }
    const mac = createHmac("sha256", hmac(origin, `mac ${shared}`));
    for await (const chunk of bytesBetween(handle, 0, end)) mac.update(chunk);
    if (!timingSafeEqual(mac.digest(), await bytesAt(handle, end, MAC_BYTES)))
      throw damaged(file, "it was changed or cut off");
    const secret = pbkdf2Sync(hmac(origin, `cipher ${shared}`).toString("hex"), "", ITERATIONS, 48, "sha256");
    const decipher = createDecipheriv("aes-256-ctr", secret.subarray(0, 32), secret.subarray(32));
    for await (const chunk of bytesBetween(handle, CIPHERTEXT_AT, end)) yield decipher.update(chunk);
  } finally {
    await handle.close();
  }
}
