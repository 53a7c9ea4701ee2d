/** Puts the images of a `docker save` archive into the lab's registry. */
import { createReadStream } from "node:fs";
import { readFile, realpath } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import * as z from "zod";
import { KubewrightError } from "../../plugin/errors.js";
import { writeTree } from "../system/files.js";
import { attempt } from "../system/programs.js";
import { type Descriptor, MEDIA_TYPES, RegistryStorage } from "./registry.js";
import { parseJson } from "../../plugin/json.js";

const Manifest = z.array(
  z.object({ Config: z.string(), RepoTags: z.array(z.string()).nullish(), Layers: z.array(z.string()) }),
);
const COMPRESSION: Record<string, string> = { "1f8b": "+gzip", "28b5": "+zstd" };

/** Returns the names of the images. */
export function loadImages(served: string, archive: string): Promise<string[]> {
  const storage = new RegistryStorage(served);
  const refuse = (reason: string): KubewrightError =>
    new KubewrightError({
      code: "lab-bad-image",
      message: `${archive}: ${reason}`,
      advice: "Make the archive from tagged images with `docker save`, `podman save` or `ctr images export`.",
    });

  return storage.withScratch(async (scratch) => {
    const { status, stderr } = await attempt(["tar", "--force-local", "-xf", archive, "-C", scratch]);
    if (status !== 0) throw refuse(stderr.trim());
    const inside = `${await realpath(scratch)}/`;
    const member = async (name: string): Promise<string> => {
      const path = await realpath(join(scratch, name)).catch(() => "");
      if (!path.startsWith(inside)) throw refuse(`it holds no ${name}.`);
      return path;
    };
    // Images share layers, so each blob is stored from a link and the member stays.
    const store = async (path: string, mediaType: string): Promise<Descriptor> => {
      await writeTree(scratch, { ".blob": { from: path } });
      return storage.addBlob(join(scratch, ".blob"), mediaType);
    };

    const images = Manifest.safeParse(parseJson(await readFile(await member("manifest.json")))).data;
    if (!images) throw refuse("its manifest.json is not a list of images.");
    const names = images.flatMap((image) => image.RepoTags ?? []);
    if (names.length === 0) throw refuse("no image in it has a name.");
    for (const image of images) {
      const config = await store(await member(image.Config), MEDIA_TYPES.config);
      const layers: Descriptor[] = [];
      for (const name of image.Layers) {
        const path = await member(name);
        layers.push(await store(path, MEDIA_TYPES.layer + (await compressionOf(path))));
      }
      for (const name of image.RepoTags ?? []) await storage.tag(name, config, layers);
    }
    return names;
  });
}

async function compressionOf(path: string): Promise<string> {
  return COMPRESSION[(await buffer(createReadStream(path, { end: 1 }))).toString("hex")] ?? "";
}
