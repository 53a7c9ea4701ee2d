/** Makes a bundle. The file appears only when it is complete. */
import { createHash } from "node:crypto";
import { mkdtemp, rename, rm, stat } from "node:fs/promises";
import { join, posix } from "node:path";
import { Readable } from "node:stream";
import pLimit from "p-limit";
import { isKubewrightError, KubewrightError, messageOf } from "../errors.js";
import { entryOf, store, writeArchive, type Stored } from "./archive.js";
import { request, saveVerified, type Transfer } from "./download.js";
import { resolveImage, saveImage } from "./image.js";
import { FORMAT, MANIFEST_NAME, type Manifest } from "./manifest.js";
import { type Download, mirrored } from "./pinned.js";
import type { Progress } from "./progress.js";
import type { Recipe } from "./recipe.js";
import { parseReference } from "./reference.js";
import { Repository } from "./registry.js";
import { findImages, findSoftware, inTurn } from "./sources.js";

/** What networks and add-ons need besides their images. */
export interface Extras {
  downloads: Download[];
  charts: { key: string; archive: Buffer }[];
}

type Order = Recipe & Partial<Extras>;

/** A member of the bundle that has yet to be downloaded. */
interface Source {
  name: string;
  image?: string;
  chart?: string;
  save(file: string, transfer: Transfer): Promise<Stored>;
}

const PARALLEL_DOWNLOADS = 4;

const distinctBy = <T>(items: T[], keyOf: (item: T) => string): T[] => [
  ...new Map(items.map((item) => [keyOf(item), item])).values(),
];

async function findSources(recipe: Order, signal: AbortSignal): Promise<Source[]> {
  const pinned = distinctBy(recipe.downloads ?? [], ({ sha256 }) => sha256).map(({ url, sha256 }) => ({
    name: `download-${sha256.slice(0, 8)}-${posix
      .basename(url)
      .replace(/[^\w.-]/g, "_")
      .slice(-60)}`,
    url: mirrored(url, recipe.mirror),
    sha256,
  }));
  const charts = distinctBy(recipe.charts ?? [], ({ key }) => key).map(({ key, archive }): Source => ({
    name: `chart-${key.slice(0, 16)}.tgz`,
    chart: key,
    save: (file) => store(file, Readable.from([archive]), signal),
  }));
  const software = [...(await findSoftware(recipe, signal)), ...pinned].map(({ name, url, sha256 }): Source => ({
    name,
    save: (file, transfer) => request(url, {}, signal, (reply) => saveVerified(url, reply, { file, sha256 }, transfer)),
  }));
  const references = (await findImages(recipe, signal)).map((text) => parseReference(text)!);
  const distinct = distinctBy(references, ({ name }) => name);
  const images = await inTurn(distinct, async (reference): Promise<Source> => {
    const image = await resolveImage(new Repository(reference, recipe.registryMirror, signal), recipe.arch);
    // A tar header holds 100 characters of a name, and two images may end alike.
    const suffix = createHash("sha256").update(reference.name).digest("hex").slice(0, 8);
    return {
      name: `image-${posix.basename(reference.repository).slice(0, 60)}-${suffix}.tar`,
      image: reference.name,
      save: (file, transfer) => saveImage(image, file, transfer),
    };
  });
  return [...software, ...charts, ...images];
}

async function assemble(recipe: Order, folder: string, progress: Progress, cancel: AbortSignal): Promise<Stored> {
  const failure = new AbortController();
  const signal = AbortSignal.any([cancel, failure.signal]);
  const limit = pLimit(PARALLEL_DOWNLOADS);
  const saving = (await findSources(recipe, signal)).map((source) =>
    limit(async () => {
      const { name, image, chart } = source;
      const stored = await source.save(join(folder, name), {
        signal,
        progress: (received, total) => progress.update(image ?? name, received, total),
      });
      progress.finish(image ?? name, stored.size);
      return { name, image, chart, ...stored };
    }),
  );
  // The first failure stops the others, and all have ended before their folder is removed.
  await Promise.all(saving.map((work) => work.catch((error: unknown) => failure.abort(error))));
  signal.throwIfAborted();
  const saved = await Promise.all(saving);
  const { version, arch, containerdVersion, runcVersion, cniVersion } = recipe;
  const members = saved.map(({ file, ...member }) => member);
  const manifest: Manifest = { format: FORMAT, version, arch, containerdVersion, runcVersion, cniVersion, members };
  const content = Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`);
  return writeArchive(
    join(folder, "bundle.tar"),
    [{ name: MANIFEST_NAME, content }, ...saved.map((each) => entryOf(each.name, each))],
    signal,
  );
}

export async function buildBundle(
  recipe: Order,
  file: string,
  progress: Progress,
  signal: AbortSignal,
): Promise<Stored> {
  const unwritable = (why: string): KubewrightError =>
    new KubewrightError({
      code: "bundle-unwritable",
      message: `${file} cannot be written: ${why}.`,
      advice: "Name a file in a folder that exists and has room for twice the bundle.",
    });
  // The rename at the end would replace a device or a pipe.
  if ((await stat(file).catch(() => undefined))?.isFile() === false) throw unwritable("it is not a plain file");
  let folder: string | undefined;
  try {
    // Beside the result, since the system's temporary folder is often small.
    folder = await mkdtemp(`${file}.parts-`);
    const bundle = await assemble(recipe, folder, progress, signal);
    await rename(bundle.file, file);
    return { ...bundle, file };
  } catch (error) {
    signal.throwIfAborted();
    throw !isKubewrightError(error) && (error as NodeJS.ErrnoException).syscall ? unwritable(messageOf(error)) : error;
  } finally {
    if (folder) await rm(folder, { recursive: true, force: true });
  }
}
