/** Turns an image in a registry into an OCI archive of one architecture. */
import { createHash } from "node:crypto";
import { mkdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import * as z from "zod";
import { KubewrightError } from "../errors.js";
import { entryOf, writeArchive, type Entry, type Stored } from "./archive.js";
import { downloadFailed, expectFound, saveVerified, wrongChecksum, type Transfer } from "./download.js";
import type { Repository } from "./registry.js";
import { parseJson } from "../json.js";

const OCI_INDEX = "application/vnd.oci.image.index.v1+json";
const OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json";
const ACCEPT = [
  OCI_INDEX,
  OCI_MANIFEST,
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
].join(", ");

const platform = z.object({ os: z.string(), architecture: z.string() });
const descriptor = z.object({
  digest: z.string().regex(/^sha256:[0-9a-f]{64}$/),
  size: z.number(),
  platform: platform.optional(),
});
const manifestSchema = z.object({
  mediaType: z.string().default(OCI_MANIFEST),
  config: descriptor,
  layers: z.array(descriptor),
});
const documentSchema = z.union([z.object({ manifests: z.array(descriptor) }), manifestSchema]);

export interface Image extends z.output<typeof manifestSchema> {
  repository: Repository;
  arch: string;
  /** The manifest as the registry sent it, which its digest covers. */
  bytes: Buffer;
  digest: string;
}

const hexOf = (digest: string): string => digest.slice("sha256:".length);

function wrongPlatform(repository: Repository, arch: string, found: z.output<typeof platform>[]): KubewrightError {
  const names = found.filter(({ os }) => os !== "unknown").map(({ os, architecture }) => `${os}/${architecture}`);
  return new KubewrightError({
    code: "bundle-image-platform",
    message: `${repository.reference.name} is not built for linux/${arch}, only for ${names.join(", ") || "others"}.`,
    advice: "Choose another tag or image.",
  });
}

export async function resolveImage(
  repository: Repository,
  arch: string,
  target = repository.reference.target,
): Promise<Image> {
  const { bytes, digest, document } = await repository.get(`manifests/${target}`, ACCEPT, async (url, reply) => {
    expectFound(url, reply);
    const bytes = await buffer(reply.body);
    const digest = `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
    if (target.startsWith("sha256:") && digest !== target) throw wrongChecksum(url, hexOf(digest), hexOf(target));
    const document = documentSchema.safeParse(parseJson(bytes)).data;
    if (!document) throw downloadFailed(url, "it is not an OCI or Docker schema 2 manifest");
    return { bytes, digest, document };
  });
  if ("config" in document) return { ...document, repository, arch, bytes, digest };
  const { manifests } = document;
  const chosen = manifests.find(({ platform }) => platform?.os === "linux" && platform.architecture === arch);
  if (chosen) return resolveImage(repository, arch, chosen.digest);
  throw wrongPlatform(
    repository,
    arch,
    manifests.flatMap(({ platform }) => platform ?? []),
  );
}

export async function saveImage(image: Image, file: string, transfer: Transfer): Promise<Stored> {
  const { repository, arch, mediaType, digest, bytes, config, layers } = image;
  const folder = `${file}.blobs`;
  await mkdir(folder);
  const blobs = new Map([config, ...layers].map(({ digest, size }) => [hexOf(digest), size]));
  const total = [...blobs.values()].reduce((sum, size) => sum + size);
  const entries: Entry[] = [];
  let done = 0;
  for (const sha256 of blobs.keys()) {
    const part = { ...transfer, progress: (received: number) => transfer.progress(done + received, total) };
    const blob = await repository.get(`blobs/sha256:${sha256}`, "*/*", (url, reply) =>
      saveVerified(url, reply, { file: join(folder, sha256), sha256 }, part),
    );
    // An image without an index tells its platform only here.
    const built = sha256 === hexOf(config.digest) && platform.safeParse(parseJson(await readFile(blob.file))).data;
    if (built && (built.architecture !== arch || built.os !== "linux")) throw wrongPlatform(repository, arch, [built]);
    entries.push(entryOf(`blobs/sha256/${sha256}`, blob));
    done += blob.size;
  }
  const { name } = repository.reference;
  const annotations = { "io.containerd.image.name": name, "org.opencontainers.image.ref.name": name };
  const manifest = {
    mediaType,
    digest,
    size: bytes.length,
    platform: { os: "linux", architecture: arch },
    annotations,
  };
  const asJson = (value: unknown): Buffer => Buffer.from(JSON.stringify(value));
  entries.unshift(
    { name: "oci-layout", content: asJson({ imageLayoutVersion: "1.0.0" }) },
    { name: "index.json", content: asJson({ schemaVersion: 2, mediaType: OCI_INDEX, manifests: [manifest] }) },
    { name: `blobs/sha256/${hexOf(digest)}`, content: bytes },
  );
  const stored = await writeArchive(file, entries, transfer.signal);
  await rm(folder, { recursive: true });
  return stored;
}
