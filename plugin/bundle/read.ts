/** Opens a bundle without unpacking it. */
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { open, type FileHandle } from "node:fs/promises";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { Header } from "tar";
import { KubewrightError, messageOf } from "../errors.js";
import { expandHome } from "../home.js";
import { FORMAT, MANIFEST_NAME, manifestSchema, SOFTWARE, type Manifest, type Member } from "./manifest.js";

export interface Bundle extends Manifest {
  /** Fails with bundle-damaged, before its last bytes, if the member does not have its checksum. */
  stream(name: string): Readable;
}

interface Extent {
  start: number;
  size: number;
}

const BLOCK = 512;
const MAX_MANIFEST_BYTES = 1 << 20;

function damaged(file: string, why: string): KubewrightError {
  return new KubewrightError({
    code: "bundle-damaged",
    message: `The bundle ${file} ${why}.`,
    advice: "Copy it again, or make a new one with: kubewright bundle",
  });
}

async function listEntries(file: string, handle: FileHandle): Promise<Map<string, Extent>> {
  const { size: fileSize } = await handle.stat();
  const entries = new Map<string, Extent>();
  const block = Buffer.alloc(BLOCK);
  for (let position = 0; ;) {
    const { bytesRead } = await handle.read(block, 0, BLOCK, position);
    if (position === 0 && block.readUInt16BE(0) === 0x1f8b) throw damaged(file, "is compressed: gunzip it first");
    if (bytesRead < BLOCK) throw damaged(file, `is truncated at ${fileSize} bytes`);
    if (block.every((byte) => byte === 0)) return entries;
    const { path = "", size = 0, cksumValid } = decodeHeader(block);
    if (!cksumValid) throw damaged(file, position === 0 ? "is not a tar file" : `is damaged at byte ${position}`);
    const start = position + BLOCK;
    if (start + size > fileSize) throw damaged(file, `is truncated at ${fileSize} bytes, inside ${path}`);
    entries.set(path.replace(/^\.\//, ""), { start, size });
    position = start + Math.ceil(size / BLOCK) * BLOCK;
  }
}

function decodeHeader(block: Buffer): Partial<Header> {
  try {
    return new Header(block);
  } catch {
    return { cksumValid: false };
  }
}

function bytesOf(file: string, { start, size }: Extent): Readable {
  return size === 0
    ? Readable.from([])
    : createReadStream(file, { start, end: start + size - 1, highWaterMark: 1 << 18 });
}

async function readManifest(file: string, extent: Extent | undefined): Promise<Manifest> {
  if (!extent || extent.size > MAX_MANIFEST_BYTES) throw damaged(file, `has no ${MANIFEST_NAME} of ours`);
  const json = await text(bytesOf(file, extent))
    .then((content) => JSON.parse(content) as { format?: unknown } | null)
    .catch(() => null);
  if (typeof json?.format === "number" && json.format > FORMAT) {
    throw new KubewrightError({
      code: "bundle-too-new",
      message: `The bundle ${file} has format ${json.format}, and this kubewright reads format ${FORMAT}.`,
      advice: "Upgrade kubewright, or make the bundle with this version.",
    });
  }
  const parsed = manifestSchema.safeParse(json);
  if (!parsed.success) throw damaged(file, `has a ${MANIFEST_NAME} that cannot be read`);
  return parsed.data;
}

/** Keeps one chunk back, so that a reader never gets the whole of a damaged member. */
async function* verified(file: string, member: Member, extent: Extent): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  let last: Buffer | undefined;
  for await (const chunk of bytesOf(file, extent) as AsyncIterable<Buffer>) {
    hash.update(chunk);
    if (last) yield last;
    last = chunk;
  }
  if (hash.digest("hex") !== member.sha256) throw damaged(file, `has a ${member.name} with the wrong checksum`);
  if (last) yield last;
}

export async function openBundle(path: string): Promise<Bundle> {
  const file = expandHome(path);
  const missing = (why: string): KubewrightError =>
    new KubewrightError({
      code: "bundle-missing",
      message: `The bundle ${file} ${why}.`,
      advice: "Put it on the machine that runs kubewright, or make one with: kubewright bundle",
    });
  const handle = await open(file).catch((error: NodeJS.ErrnoException) => {
    throw missing(error.code === "ENOENT" ? "does not exist" : `cannot be read (${messageOf(error)})`);
  });
  let entries: Map<string, Extent>;
  try {
    if (!(await handle.stat()).isFile()) throw missing("is not a file");
    entries = await listEntries(file, handle);
  } finally {
    await handle.close();
  }
  const manifest = await readManifest(file, entries.get(MANIFEST_NAME));
  const members = new Map(manifest.members.map((member) => [member.name, member]));
  const lacking = [...SOFTWARE, ...members.keys()].find(
    (name) => !members.has(name) || entries.get(name)?.size !== members.get(name)!.size,
  );
  if (lacking) throw damaged(file, `lacks all or part of ${lacking}`);
  return {
    ...manifest,
    stream(name) {
      const member = members.get(name);
      if (!member) throw damaged(file, `lacks ${name}`);
      return Readable.from(verified(file, member, entries.get(name)!), { objectMode: false });
    },
  };
}
