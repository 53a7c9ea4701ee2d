/** Reads files that are pinned by their checksums, on the machine that runs kubewright. */
import { createHash, randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { isKubewrightError, KubewrightError, unlessFails } from "../errors.js";
import { stateHome } from "../home.js";
import { downloadSchema } from "../settings/downloads.js";
import type { HostSettings } from "../settings/host.js";
import { parseSettings } from "../settings/parse.js";
import { type Bundle, openBundle } from "./read.js";

/** A maker's manifest, chart archive or program. */
export interface Download {
  url: string;
  sha256: string;
}

/** A Cluster is one. */
export interface Downloader {
  ctx: { signal: AbortSignal };
  settings: Pick<HostSettings, "install_from" | "bundle_file">;
}

const MAX_BYTES = 256 * 1024 * 1024;

export const sha256Of = (bytes: Buffer | string): string => createHash("sha256").update(bytes).digest("hex");

export const mirrored = (url: string, mirror: string | undefined): string =>
  mirror ? url.replace(/^https?:\/\//, () => `${mirror}/`) : url;

/** A file is checked each time that it is read, so several homes may share the cache. */
const cachePath = (name: string): string => join(process.env.KUBEWRIGHT_CACHE || join(stateHome(), "cache"), name);

/** Writes in one step, since operations run side by side. */
export async function writeAtomically(file: string, bytes: Buffer, mode = 0o600): Promise<void> {
  const draft = `${file}.${randomUUID()}`;
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  try {
    await writeFile(draft, bytes, { mode });
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
}

/** A cluster stays operable after its bundle was taken away, for as long as the cache has what it needs. */
export async function bundleOf({ settings }: Downloader): Promise<Bundle | undefined> {
  if (settings.install_from !== "bundle") return undefined;
  return unlessFails(openBundle(settings.bundle_file), "bundle-missing");
}

export async function notInBundle({ settings }: Downloader, what: string): Promise<KubewrightError> {
  await openBundle(settings.bundle_file);
  return new KubewrightError({
    code: "bundle-unfit",
    message: `The bundle ${settings.bundle_file} lacks ${what}.`,
    advice: "Make one for these inputs with `kubewright bundle -i INPUTS`.",
    input: "bundle_file",
  });
}

async function fetchPinned(url: string, sha256: string, signal: AbortSignal): Promise<Buffer> {
  const { downloadFailed, expectFound, request, wrongChecksum } = await import("./download.js");
  try {
    return await request(url, {}, signal, async (reply) => {
      expectFound(url, reply);
      const chunks: Buffer[] = [];
      let size = 0;
      for await (const chunk of reply.body) {
        if ((size += chunk.length) > MAX_BYTES) throw downloadFailed(url, "it is far larger than the pinned file");
        chunks.push(chunk);
      }
      const bytes = Buffer.concat(chunks);
      if (sha256Of(bytes) !== sha256) throw wrongChecksum(url, sha256Of(bytes), sha256);
      return bytes;
    });
  } catch (error) {
    if (!isKubewrightError(error, "bundle-download-failed", "bundle-source-missing")) throw error;
    throw new KubewrightError({
      code: "source-missing",
      message: error.problem.message,
      advice:
        "The machine that runs kubewright downloads it. Check its network and HTTPS_PROXY, or set download_mirror, or install from a bundle.",
    });
  }
}

/** From the bundle if the cluster installs from one, else from the cache, else from the mirror or the maker. */
export async function readDownload(reader: Downloader, { url, sha256 }: Download): Promise<Buffer> {
  const { download_mirror } = parseSettings(downloadSchema, reader.settings);
  const file = cachePath(`sha256-${sha256}`);
  const cached = await readFile(file).catch(() => undefined);
  const isCached = cached !== undefined && sha256Of(cached) === sha256;
  const bundle = await bundleOf(reader);
  const member = bundle?.members.find((each) => each.sha256 === sha256);
  if (isCached && (member || !bundle || download_mirror)) return cached;
  // A site that installs from a bundle does not expect a request to the internet.
  if (!member && reader.settings.install_from === "bundle" && !download_mirror) throw await notInBundle(reader, url);
  const bytes = await (bundle && member
    ? buffer(bundle.stream(member.name))
    : fetchPinned(mirrored(url, download_mirror), sha256, reader.ctx.signal));
  // Without a cache, the next operation only has to read it again.
  await writeAtomically(file, bytes).catch(() => undefined);
  return bytes;
}
