/** Writes tar files that depend only on their content, so that the same image always has the same checksum. */
import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { Header } from "tar";

export type Entry = { name: string } & ({ content: Buffer } | { size: number; read(): AsyncIterable<Buffer> });

export interface Stored {
  file: string;
  size: number;
  sha256: string;
}

const BLOCK = 512;

export const entryOf = (name: string, { file, size }: Stored): Entry => ({
  name,
  size,
  read: () => createReadStream(file),
});

export async function* blocksOf(entries: Entry[]): AsyncGenerator<Buffer> {
  for (const entry of entries) {
    const size = "content" in entry ? entry.content.length : entry.size;
    const header = Buffer.alloc(BLOCK);
    new Header({ path: entry.name, type: "File", mode: 0o644, uid: 0, gid: 0, size, mtime: new Date(0) }).encode(
      header,
    );
    yield header;
    yield* "content" in entry ? [entry.content] : entry.read();
    yield Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK);
  }
  yield Buffer.alloc(2 * BLOCK);
}

export async function store(file: string, chunks: AsyncIterable<Buffer>, signal: AbortSignal): Promise<Stored> {
  const hash = createHash("sha256");
  let size = 0;
  async function* measured(): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      hash.update(chunk);
      size += chunk.length;
      yield chunk;
    }
  }
  await pipeline(measured, createWriteStream(file), { signal });
  return { file, size, sha256: hash.digest("hex") };
}

export function writeArchive(file: string, entries: Entry[], signal: AbortSignal): Promise<Stored> {
  return store(file, blocksOf(entries), signal);
}
