/** Encrypts a stream under a passphrase, in chunks that cannot be changed, reordered or cut off unnoticed. */
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { createReadStream } from "node:fs";
import { messageOf } from "../errors.js";
import { damaged, ENGINE_FORMAT, HEADER_BYTES, makeHeader, MASTER_FORMAT, openHeader, unreadable } from "./header.js";
import { unsealFromMaster } from "./master-encryption.js";

export const CHUNK_BYTES = 1 << 16;
export const TAG_BYTES = 16;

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
  const { header, key } = await makeHeader(ENGINE_FORMAT, passphrase, randomBytes(16));
  yield header;
  let index = 0;
  for await (const [piece, isLast] of pieces(plain, CHUNK_BYTES)) {
    const cipher = createCipheriv("aes-256-gcm", key, nonceOf(index++, isLast)).setAAD(header);
    yield Buffer.concat([cipher.update(piece), cipher.final(), cipher.getAuthTag()]);
  }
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
      const { format, key } = await openHeader(file, piece, passphrase);
      if (format === MASTER_FORMAT) return yield* unsealFromMaster(file, key);
      opened = { header: piece, key };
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
