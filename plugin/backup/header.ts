/** The start of every archive, which names its format and turns a passphrase into its key. */
import { createHash, scrypt, timingSafeEqual } from "node:crypto";
import { KubewrightError } from "../errors.js";

/** Sealed by kubewright itself. */
export const ENGINE_FORMAT = 1;
/** Sealed by a master. */
export const MASTER_FORMAT = 2;

const MAGIC = Buffer.from("kubewright-backup\n");
const SALT_AT = MAGIC.length + 1;
const CHECK_AT = SALT_AT + 16;
const SUM_AT = CHECK_AT + 16;
export const HEADER_BYTES = SUM_AT + 8;
const SCRYPT = { N: 2 ** 17, r: 8, p: 1, maxmem: 2 ** 28 };

export function damaged(file: string, reason: string): KubewrightError {
  return new KubewrightError({
    code: "backup-damaged",
    message: `${file} is damaged: ${reason}.`,
    advice: "Use another copy, or another backup. No machine was changed.",
  });
}

export function unreadable(message: string): KubewrightError {
  return new KubewrightError({
    code: "backup-unreadable",
    message,
    advice: "Name a file that `kubewright backup` wrote, on the machine that runs kubewright.",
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

export async function makeHeader(
  format: number,
  passphrase: string,
  salt: Buffer,
): Promise<{ header: Buffer; key: Buffer }> {
  const { key, check } = await derive(passphrase, salt);
  const fields = Buffer.concat([MAGIC, Buffer.of(format), salt, check]);
  return { header: Buffer.concat([fields, sumOf(fields)]), key };
}

export async function openHeader(
  file: string,
  header: Buffer,
  passphrase: string,
): Promise<{ format: number; key: Buffer }> {
  if (!header.subarray(0, MAGIC.length).equals(MAGIC)) throw unreadable(`${file} is not a kubewright backup.`);
  if (header.length < HEADER_BYTES) throw damaged(file, "it ends within its header");
  if (!sumOf(header.subarray(0, SUM_AT)).equals(header.subarray(SUM_AT)))
    throw damaged(file, "its header does not match its checksum");
  const format = header[MAGIC.length]!;
  if (format !== ENGINE_FORMAT && format !== MASTER_FORMAT) {
    throw new KubewrightError({
      code: "backup-too-new",
      message: `${file} has format ${format}, and this kubewright reads formats up to ${MASTER_FORMAT}.`,
      advice: "Upgrade kubewright.",
    });
  }
  // Earlier releases took a file's byte order mark for a part of the passphrase.
  for (const candidate of format === ENGINE_FORMAT ? [passphrase, `\uFEFF${passphrase}`] : [passphrase]) {
    const { key, check } = await derive(candidate, header.subarray(SALT_AT, CHECK_AT));
    if (timingSafeEqual(check, header.subarray(CHECK_AT, SUM_AT))) return { format, key };
  }
  throw new KubewrightError({
    code: "wrong-passphrase",
    message: `The passphrase does not open ${file}.`,
    advice: "Give the one that the backup was made with, as text in UTF-8. Spaces count. No machine was changed.",
  });
}
