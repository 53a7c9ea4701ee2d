/** Writes images straight into the storage layout of the Distribution registry. */
import { mkdir, rename, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { parseReference } from "../../plugin/bundle/reference.js";
import { KubewrightError } from "../../plugin/errors.js";
import { replaceFile, sha256Of, type Tree, writeTree } from "../system/files.js";
import { run } from "../system/programs.js";
import { withTemporaryFolder } from "../../plugin/home.js";

export const MEDIA_TYPES = {
  manifest: "application/vnd.oci.image.manifest.v1+json",
  config: "application/vnd.oci.image.config.v1+json",
  layer: "application/vnd.oci.image.layer.v1.tar",
};

export interface Descriptor {
  mediaType: string;
  digest: string;
  size: number;
}

/** Splits an image's name as a mirror sees it: containerd leaves the registry's host out of the path. */
export function mirrorPathOf(name: string): { repository: string; tag: string } {
  const reference = name.includes("@") ? undefined : parseReference(name);
  if (reference) return { repository: reference.repository, tag: reference.target };
  throw new KubewrightError({
    code: "lab-bad-image",
    message: `"${name}" is not an image name.`,
    advice: "Tag the image like docker.io/library/nginx:1.29 and save it again.",
  });
}

export class RegistryStorage {
  private readonly root: string;

  /** `served` is the folder that holds registry/. */
  constructor(served: string) {
    this.root = join(served, "registry/docker/registry/v2");
  }

  /** Moves a file of the same file system into the storage. */
  async addBlob(file: string, mediaType: string): Promise<Descriptor> {
    const [hash, { size }] = await Promise.all([sha256Of(file), stat(file)]);
    const path = join(this.root, "blobs/sha256", hash.slice(0, 2), hash, "data");
    await mkdir(dirname(path), { recursive: true });
    await rename(file, path);
    return { mediaType, digest: `sha256:${hash}`, size };
  }

  /** Packs files reproducibly, so that releases share equal layers, and uncompressed, which is faster on a bridge. */
  addLayer(tree: Tree): Promise<Descriptor> {
    return this.withScratch(async (scratch) => {
      const [files, archive] = [join(scratch, "files"), join(scratch, "layer.tar")];
      await writeTree(files, tree);
      await mkdir(join(files, "tmp"));
      await run(["chmod", "1777", join(files, "tmp")]);
      const options = ["--sort=name", "--mtime=@0", "--owner=0", "--group=0", "--numeric-owner"];
      await run(["tar", ...options, "-cf", archive, "-C", files, "."]);
      return this.addBlob(archive, MEDIA_TYPES.layer);
    });
  }

  addJson(value: object, mediaType: string): Promise<Descriptor> {
    return this.withScratch(async (scratch) => {
      await writeFile(join(scratch, "blob"), JSON.stringify(value));
      return this.addBlob(join(scratch, "blob"), mediaType);
    });
  }

  async tag(reference: string, config: Descriptor, layers: Descriptor[]): Promise<void> {
    const { repository, tag } = mirrorPathOf(reference);
    const mediaType = MEDIA_TYPES.manifest;
    const { digest } = await this.addJson({ schemaVersion: 2, mediaType, config, layers }, mediaType);
    const link = (path: string, target: string): Promise<void> =>
      replaceFile(join(this.root, "repositories", repository, path.replace(":", "/"), "link"), target);
    for (const blob of [config, ...layers]) await link(`_layers/${blob.digest}`, blob.digest);
    await link(`_manifests/revisions/${digest}`, digest);
    await link(`_manifests/tags/${tag}/index/${digest}`, digest);
    await link(`_manifests/tags/${tag}/current`, digest);
  }

  /** Lends a temporary folder from which files can be moved into the storage. */
  async withScratch<T>(work: (folder: string) => Promise<T>): Promise<T> {
    await mkdir(this.root, { recursive: true });
    return withTemporaryFolder(work, this.root);
  }
}
