/** Reads a manifest on the machine that runs kubewright. */
import { createHash } from "node:crypto";
import type * as z from "zod";
import { type Download, type Downloader, readDownload } from "../../bundle/pinned.js";
import { badManifest, type KubeObject, MANIFEST_BYTES, parseObjects, tooLarge } from "../objects.js";
import type { Context } from "../../context.js";
import { KubewrightError, messageOf } from "../../errors.js";
import { isPartOfInstall } from "../../helm/manifest.js";
import { readBytes, readSource } from "../../settings/sources.js";
import type { manifestSource } from "../../settings/addon.js";

export type ManifestSource = z.output<typeof manifestSource>;

export type ManifestReader = Pick<Context, "signal" | "secrets" | "logger">;

const DOWNLOAD_SECONDS = 60;

/** How messages name the source. A URL's login and query may hold credentials, so both are left out. */
function nameOf({ file = "", url, url_secret, secret }: ManifestSource): string {
  if (secret) return `the secret ${secret}`;
  if (url_secret) return `the URL in the secret ${url_secret}`;
  if (!url) return file;
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

async function download(ctx: ManifestReader, input: string, source: ManifestSource): Promise<Buffer> {
  const { default: axios } = await import("axios");
  const url = source.url ?? (await readSource(ctx, input, { secret: source.url_secret })).trim();
  const failure = (why: string): KubewrightError =>
    new KubewrightError({
      code: "source-missing",
      message: `${nameOf(source)}: ${why}`,
      advice: "Check the address, or download the manifest and name the file.",
      input,
    });
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw failure("it is not an http or https URL.");
  const deadline = AbortSignal.timeout(DOWNLOAD_SECONDS * 1000);
  const signal = AbortSignal.any([ctx.signal, deadline]);
  try {
    const options = { responseType: "arraybuffer", maxContentLength: MANIFEST_BYTES, signal } as const;
    return (await axios.get<Buffer>(url, options)).data;
  } catch (error) {
    if (messageOf(error).startsWith("maxContentLength")) throw tooLarge(nameOf(source));
    throw failure(deadline.aborted ? `the download took more than ${DOWNLOAD_SECONDS} s.` : messageOf(error));
  }
}

export function decodeText(bytes: Buffer, name: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw badManifest(name, "it is not UTF-8 text.", "Save it as UTF-8.");
  }
}

/** A source without objects is what a failed render leaves behind, and applying it would prune everything. */
export function requireObjects(text: string, name: string): KubeObject[] {
  const objects = parseObjects(text, name);
  if (objects.length > 0) return objects;
  throw badManifest(name, "it holds no objects.", "Render it again. To delete its objects, take it out of the inputs.");
}

export async function readManifest(ctx: ManifestReader, input: string, source: ManifestSource): Promise<KubeObject[]> {
  const name = nameOf(source);
  const isLocal = Boolean(source.file) || Boolean(source.secret);
  const bytes = await (isLocal ? readBytes(ctx, input, source, MANIFEST_BYTES) : download(ctx, input, source));
  const actual = createHash("sha256").update(bytes).digest("hex");
  if (source.sha256 && source.sha256.toLowerCase() !== actual) {
    throw new KubewrightError({
      code: "bad-manifest",
      message: `${name} has the SHA-256 ${actual}, not ${source.sha256}.`,
      advice: "Find out why it changed before you update the checksum.",
      input,
    });
  }
  const objects = requireObjects(decodeText(bytes, name), name);
  const hooks = objects.filter((object) => !isPartOfInstall(object));
  if (hooks.length === objects.length)
    throw badManifest(name, "it holds only Helm hooks that no install runs.", "Give the chart itself, as `chart`.");
  const names = hooks.map(({ kind, metadata }) => `${kind} ${metadata.name}`).join(", ");
  if (names) ctx.logger.info(`${name}: these Helm hooks are not part of an install, and are left out: ${names}`);
  return objects.filter(isPartOfInstall);
}

/** The objects of a maker's pinned manifest. Each call gives new ones, which the caller may change. */
export async function readPinnedManifest(reader: Downloader, pinned: Download): Promise<KubeObject[]> {
  return requireObjects(decodeText(await readDownload(reader, pinned), pinned.url), pinned.url);
}
