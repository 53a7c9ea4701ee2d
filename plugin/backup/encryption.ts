/** Encrypts a stream under a passphrase, in chunks that cannot be changed, reordered or cut off unnoticed. */
import { createCipheriv, createDecipheriv, createHash, randomBytes, scrypt, timingSafeEqual } from "node:crypto";
import { createReadStream } from "node:fs";
import { KubewrightError, messageOf } from "../errors.js";

const FORMAT = 1;
const MAGIC = Buffer.from("kubewright-backup\n");
const SALT_AT = MAGIC.length + 1;
const CHECK_AT = SALT_AT + 16;
const SUM_AT = CHECK_AT + 16;
export const HEADER_BYTES = SUM_AT + 8;
export const CHUNK_BYTES = 1 << 16;
export const TAG_BYTES = 16;
const SCRYPT = { N: 2 ** 17, r: 8, p: 1, maxmem: 2 ** 28 };

export function damaged(file: string, reason: string): KubewrightError {
  return new KubewrightError({
    code: "backup-damaged",
    message: `${file} is damaged: ${reason}.`,
    advice: "Use another copy, or another backup. No machine was changed.",
  });
}

/** `check` goes into the header, which tells a wrong passphrase from damage. */
function derive(passphrase: string, salt: Buffer): Promise<{ key: Buffer; check: Buffer }> {
  return new Promise((resolve, reject) =>
    scrypt(passphrase.normalize("NFC"), salt, 48, SCRYPT, (error, bytes) =>
      error ? reject(error) : resolve({ key: bytes.subarray(0, 32), check: bytes.subarray(32) }),
    ),
  );
}

const sumOf = (fields: Buffer): Buffer => createHash("sha256").update(fields).digest().subarray(0, 8);

function nonceOf(index: number, isLast: boolean): Buffer {
  const nonce = Buffer.alloc(12);
  nonce.writeUIntBE(index, 5, 6);
  nonce[11] = Number(isLast);
  return nonce;
}

/** Cuts a stream into pieces of `size` after one of `firstSize`. Only the last may be shorter. */
async function* pieces(
  source: AsyncIterable<Buffer>,
  size: number,
  firstSize = size,
): AsyncGenerator<[piece: Buffer, isLast: boolean]> {
  let held: Buffer = Buffer.alloc(0);
  let wanted = firstSize;
  for await (const chunk of source) {
    for (held = Buffer.concat([held, chunk]); held.length > wanted; wanted = size) {
      yield [held.subarray(0, wanted), false];
      held = held.subarray(wanted);
    }
  }
  yield [held, true];
}

export async function* seal(plain: AsyncIterable<Buffer>, passphrase: string): AsyncGenerator<Buffer> {
  const salt = randomBytes(16);
  const { key, check } = await derive(passphrase, salt);
  const fields = Buffer.concat([MAGIC, Buffer.of(FORMAT), salt, check]);
  const header = Buffer.concat([fields, sumOf(fields)]);
  yield header;
  let index = 0;
  for await (const [piece, isLast] of pieces(plain, CHUNK_BYTES)) {
    const cipher = createCipheriv("aes-256-gcm", key, nonceOf(index++, isLast)).setAAD(header);
    yield Buffer.concat([cipher.update(piece), cipher.final(), cipher.getAuthTag()]);
  }
}

async function keyFor(file: string, header: Buffer, passphrase: string): Promise<Buffer> {
  if (!header.subarray(0, MAGIC.length).equals(MAGIC)) throw unreadable(`${file} is not a kubewright backup.`);
  if (header.length < HEADER_BYTES) throw damaged(file, "it ends within its header");
  if (!sumOf(header.subarray(0, SUM_AT)).equals(header.subarray(SUM_AT)))
    throw damaged(file, "its header does not match its checksum");
  if (header[MAGIC.length] !== FORMAT) {
    throw new KubewrightError({
      code: "backup-too-new",
      message: `${file} has format ${header[MAGIC.length]}, and this kubewright reads format ${FORMAT}.`,
      advice: "Upgrade kubewright.",
    });
  }
  const { key, check } = await derive(passphrase, header.subarray(SALT_AT, CHECK_AT));
  if (timingSafeEqual(check, header.subarray(CHECK_AT, SUM_AT))) return key;
  throw new KubewrightError({
    code: "wrong-passphrase",
    message: `The passphrase does not open ${file}.`,
    advice: "Give the one that the backup was made with. No machine was changed.",
  });
}

function unreadable(message: string): KubewrightError {
  return new KubewrightError({
    code: "backup-unreadable",
    message,
    advice: "Name a file that `kubewright backup` wrote, on the machine that runs kubewright.",
  });
}

async function* bytesOf(file: string): AsyncGenerator<Buffer> {
  try {
    yield* createReadStream(file) as AsyncIterable<Buffer>;
  } catch (error) {
    throw unreadable(`${file} cannot be read: ${messageOf(error)}`);
  }
}

/** Yields nothing that has not been authenticated. */
export async function* unseal(file: string, passphrase: string): AsyncGenerator<Buffer> {
  let opened: { header: Buffer; key: Buffer } | undefined;
  let index = 0;
  for await (const [piece, isLast] of pieces(bytesOf(file), CHUNK_BYTES + TAG_BYTES, HEADER_BYTES)) {
    if (!opened) {
      opened = { header: piece, key: await keyFor(file, piece, passphrase) };
      if (isLast) throw damaged(file, "it ends after its header");
      continue;
    }
    let plain: Buffer;
    try {
      const decipher = createDecipheriv("aes-256-gcm", opened.key, nonceOf(index, isLast), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(opened.header).setAuthTag(piece.subarray(-TAG_BYTES));
      plain = Buffer.concat([decipher.update(piece.subarray(0, -TAG_BYTES)), decipher.final()]);
    } catch {
      throw damaged(file, `it was changed or cut off after byte ${HEADER_BYTES + index * (CHUNK_BYTES + TAG_BYTES)}`);
    }
    index++;
    yield plain;
  }
}
