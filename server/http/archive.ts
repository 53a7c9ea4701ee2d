/** Unpacks an uploaded blueprint. Only plain files are written, so no link can lead a later file out of the folder. */
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { Parser, type ReadEntry } from "tar";
import yauzl from "yauzl";
import { isKubewrightError, KubewrightError, messageOf } from "../../plugin/errors.js";

export const ARCHIVE_LIMITS = { packedBytes: 50 * 2 ** 20, unpackedBytes: 100 * 2 ** 20, entries: 10_000 };
type Limits = typeof ARCHIVE_LIMITS;

interface Entry {
  path: string;
  kind: "file" | "folder" | "other";
  size: number;
  mode: number;
  read: () => Promise<Buffer>;
}

/** Takes tar, tar.gz and zip. Returns the blueprint's folder: the archive's one top folder, or else `folder`. */
export async function extractArchive(archive: Buffer, folder: string, limits = ARCHIVE_LIMITS): Promise<string> {
  try {
    const isZip = archive.toString("latin1", 0, 2) === "PK";
    const entries = await (isZip ? zipEntries(archive, limits) : tarEntries(archive, limits));
    if (entries.length > limits.entries) throw tooLarge(limits);
    if (entries.reduce((sum, { size }) => sum + size, 0) > limits.unpackedBytes) throw tooLarge(limits);
    const files = entries
      .map((entry) => ({ ...entry, parts: partsOf(entry) }))
      .filter(({ kind, parts }) => kind === "file" && parts[0] !== "__MACOSX");
    for (const { parts, mode, read } of files) {
      const file = join(folder, ...parts);
      await mkdir(dirname(file), { recursive: true, mode: 0o700 });
      await writeFile(file, await read(), { flag: "wx", mode: mode & 0o100 ? 0o700 : 0o600 });
    }
    const top = files[0]?.parts[0];
    if (top === undefined) throw new Error("it has no files");
    return files.every(({ parts }) => parts.length > 1 && parts[0] === top) ? join(folder, top) : folder;
  } catch (error) {
    if (isKubewrightError(error)) throw error;
    if ((error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") throw tooLarge(limits);
    throw new KubewrightError({
      code: "bad-archive",
      message: `The archive cannot be used: ${messageOf(error).replaceAll(`${folder}/`, "")}.`,
      advice: "Upload a tar.gz or zip of the blueprint's folder, with only plain files in it.",
    });
  }
}

function partsOf({ path, kind }: Entry): string[] {
  if (kind === "other") throw new Error(`${path} is a link or a special file`);
  const parts = path.split("/").filter((part) => part !== "" && part !== ".");
  if (path.startsWith("/") || path.includes("\\") || parts.includes("..")) {
    throw new Error(`${path} lies outside its folder`);
  }
  if (parts.length > 32) throw new Error(`${parts[0]} has folders more than 32 deep`);
  return parts;
}

async function tarEntries(archive: Buffer, limits: Limits): Promise<Entry[]> {
  const isGzip = (data: Buffer) => data[0] === 0x1f && data[1] === 0x8b;
  const maxOutputLength = limits.unpackedBytes;
  const tar = isGzip(archive) ? await promisify(gunzip)(archive, { maxOutputLength }) : archive;
  // The parser would undo a second layer of compression by itself, and without a limit.
  if (isGzip(tar) || tar.toString("latin1", 257, 262) !== "ustar") throw new Error("it is not a tar, tar.gz or zip");

  return new Promise((resolve, reject) => {
    const entries: Entry[] = [];
    const parser = new Parser({ strict: true, brotli: false, zstd: false });
    const add = (entry: ReadEntry) => {
      if (entries.length >= limits.entries) return reject(tooLarge(limits));
      const chunks: Buffer[] = [];
      entry.on("data", (chunk: Buffer) => chunks.push(chunk));
      entries.push({
        path: entry.path,
        kind: entry.type === "File" ? "file" : entry.type === "Directory" ? "folder" : "other",
        size: entry.size,
        mode: entry.mode ?? 0,
        read: () => Promise.resolve(Buffer.concat(chunks)),
      });
    };
    parser.on("entry", add).on("ignoredEntry", add).on("error", reject);
    parser.on("end", () => resolve(entries)).end(tar);
  });
}

async function zipEntries(archive: Buffer, limits: Limits): Promise<Entry[]> {
  // yauzl fails a stream that outgrows its declared size, so the declared sizes can be trusted.
  const zip = await promisify<Buffer, yauzl.ZipFile>(yauzl.fromBuffer)(archive);
  if (zip.entryCount > limits.entries) throw tooLarge(limits);
  const open = promisify<yauzl.Entry, NodeJS.ReadableStream>(zip.openReadStream.bind(zip));
  return new Promise((resolve, reject) => {
    const entries: Entry[] = [];
    zip.on("entry", (entry: yauzl.Entry) => {
      const mode = entry.externalFileAttributes >>> 16;
      const isPlain = [0, 0o100000].includes(mode & 0o170000);
      entries.push({
        path: entry.fileName,
        kind: entry.fileName.endsWith("/") ? "folder" : isPlain ? "file" : "other",
        size: entry.uncompressedSize,
        mode,
        read: async () => buffer(await open(entry)),
      });
    });
    zip.on("error", reject).on("end", () => resolve(entries));
  });
}

export function tooLarge({ packedBytes, unpackedBytes, entries } = ARCHIVE_LIMITS): KubewrightError {
  return new KubewrightError({
    code: "archive-too-large",
    message: `An archive may have ${packedBytes / 2 ** 20} MiB, ${unpackedBytes / 2 ** 20} MiB unpacked, and ${entries} entries.`,
    advice: "Keep the blueprint in a folder of its own, without node_modules or bundles.",
  });
}
