/** The backup archive: a manifest and an etcd snapshot, compressed and sealed. docs/backup.md has the format. */
import { createHash, randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { pipeline as connect, Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import * as z from "zod";
import { isKubewrightError, KubewrightError, messageOf } from "../errors.js";
import { seal, unseal } from "./encryption.js";
import { damaged } from "./header.js";
import { type ClusterRecord, recordIn } from "../cluster/record.js";
import { parseJson } from "../json.js";

const schema = z.object({
  /** By the master's clock, in seconds. */
  takenAt: z.number(),
  deployment: z.string(),
  /** That of the master's API server. It wins over the record, which may be older. */
  version: z.string().optional(),
  snapshot: z.object({ bytes: z.number(), sha256: z.string() }),
  /** In base64, by absolute path. */
  files: z.record(z.string().startsWith("/"), z.base64()),
  record: z.looseObject({ format: z.number(), id: z.string().min(1), version: z.string() }),
});

/** What an archive holds beside the snapshot. */
export type Manifest = Omit<z.infer<typeof schema>, "record" | "version"> & { record: ClusterRecord };

export function parseManifest(file: string, text: string): Manifest {
  const manifest = schema.safeParse(parseJson(text)).data;
  if (!manifest) throw damaged(file, "its manifest is malformed");
  const { version, ...rest } = manifest;
  return { ...rest, record: { ...recordIn(manifest), version: version || manifest.record.version } };
}

/** A form of the time that sorts, for an archive's name and a restore's id. */
export const compactTime = (time: Date): string => time.toISOString().replace(/[-:]|\.\d+/g, "");

const HASH_BYTES = 32;

/** The first item is the manifest's line, and the others are the snapshot. */
async function* partsOf(file: string, passphrase: string): AsyncGenerator<Buffer> {
  // A failure reaches the reader through the last stream.
  const plain = connect(Readable.from(unseal(file, passphrase)), createGunzip(), () => undefined);
  let line: Buffer[] | undefined = [];
  try {
    for await (const chunk of plain as AsyncIterable<Buffer>) {
      const end = line ? chunk.indexOf("\n") : -1;
      if (!line) yield chunk;
      else if (end < 0) line.push(chunk);
      else {
        yield Buffer.concat([...line, chunk.subarray(0, end)]);
        yield chunk.subarray(end + 1);
        line = undefined;
      }
    }
  } catch (error) {
    throw isKubewrightError(error) ? error : damaged(file, messageOf(error));
  }
}

/** Reads all of the archive, and returns its manifest only if every byte is sound. */
export async function verifyArchive(file: string, passphrase: string, signal?: AbortSignal): Promise<Manifest> {
  let manifest: Manifest | undefined;
  // etcd ends a snapshot with the SHA-256 of all that comes before.
  const body = createHash("sha256");
  let tail: Buffer = Buffer.alloc(0);
  for await (const part of partsOf(file, passphrase)) {
    signal?.throwIfAborted();
    if (!manifest) manifest = parseManifest(file, part.toString());
    else {
      const held = Buffer.concat([tail, part]);
      body.update(held.subarray(0, -HASH_BYTES));
      tail = held.subarray(-HASH_BYTES);
    }
  }
  if (!manifest) throw damaged(file, "it has no manifest");
  if (!body.copy().digest().equals(tail)) throw damaged(file, "the snapshot does not match etcd's own checksum");
  if (body.update(tail).digest("hex") !== manifest.snapshot.sha256)
    throw damaged(file, "the snapshot is not the one that the manifest names");
  return manifest;
}

export async function* snapshotIn(file: string, passphrase: string): AsyncGenerator<Buffer> {
  const parts = partsOf(file, passphrase);
  await parts.next();
  yield* parts;
}

/** The archive gets its name only once it has been read back. Nothing unencrypted touches the disk. */
export async function writeArchive(
  file: string,
  passphrase: string,
  manifest: Manifest,
  snapshot: AsyncIterable<Buffer>,
  signal?: AbortSignal,
): Promise<void> {
  const draft = `${file}.${randomUUID().slice(0, 8)}.part`;
  async function* content(): AsyncGenerator<Buffer> {
    yield Buffer.from(`${JSON.stringify(manifest)}\n`);
    yield* snapshot;
  }
  try {
    await pipeline(
      content,
      createGzip(),
      (plain: AsyncIterable<Buffer>) => seal(plain, passphrase),
      createWriteStream(draft, { flags: "wx", mode: 0o600 }),
      { signal },
    );
    const written = await open(draft, "r+");
    await written.sync().finally(() => written.close());
    await verifyArchive(draft, passphrase, signal);
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true });
    signal?.throwIfAborted();
    throw isKubewrightError(error) ? error : unwritable(file, messageOf(error));
  }
}

export function unwritable(file: string, reason: string): KubewrightError {
  return new KubewrightError({
    code: "backup-unwritable",
    message: `${file} cannot be written: ${reason}.`,
    advice: "Name a new file, or a folder, where the user who runs kubewright can write and there is room.",
  });
}
