/** Builds what the lab serves, in the cache, and puts it where the services find it. */
import { join } from "node:path";
import { treeOf, writeTree } from "../system/files.js";
import { SERVED } from "../system/layout.js";
import { allFinished } from "../../plugin/async/wait.js";
import { VERSIONS } from "../../plugin/versions.js";
import {
  buildAdditions,
  buildDebian,
  type Components,
  componentVersions,
  CONTAINERD_DEB,
  DEBIAN_DEBS,
  OPTIONAL_DEBS,
} from "./debian.js";
import { describeDeb, signRepository } from "./apt.js";
import { addonBinaries, kubernetesBinaries } from "./binaries.js";
import { cached } from "./cache.js";
import { mirrorKubernetes, mirrorRuntime } from "./downloads.js";
import { imageTags, packReleaseImages, packSharedImages } from "./images.js";
import { buildPackages, repositoryOf } from "./packages.js";

/** The repository that stands in for the distribution's own. */
export const DISTRIBUTION = "distribution";

/** A cache entry with registry/ and www/, and the apt repository to which it adds. */
export interface Content {
  folder: string;
  repository: string;
}

export async function buildContent(
  versions: string[],
): Promise<{ components: Components; shared: Content; releases: Map<string, Content> }> {
  const system = buildDebian().then(buildAdditions);
  await allFinished<unknown>([system, addonBinaries(), ...versions.map(kubernetesBinaries)]);
  const components = await componentVersions(CONTAINERD_DEB);
  // One after the other: they link the same files, and tar takes a new link for a change of the file that it reads.
  const shared = await buildShared(components);
  const releases = new Map<string, Content>();
  for (const version of versions) releases.set(version, await buildRelease(version, components));
  return { components, shared, releases };
}

export async function publish({ folder, repository }: Content): Promise<void> {
  await writeTree(SERVED, await treeOf(folder));
  await signRepository(join(SERVED, "www", repository));
}

async function buildShared(components: Components): Promise<Content> {
  const folder = await cached(`served-traefik-${VERSIONS.traefik}-haproxy-${VERSIONS.haproxy}`, async (folder) => {
    const repository = join(folder, "www", DISTRIBUTION);
    // apt saves a package with an epoch under a name with %3a in it, which a web server would decode.
    const saved = Object.entries({ ...(await treeOf(DEBIAN_DEBS)), ...(await treeOf(OPTIONAL_DEBS)) });
    const debs = Object.fromEntries(saved.map(([name, file]) => [name.replace(/\d+%3a/, ""), file]));
    await writeTree(repository, debs);
    await allFinished([
      ...Object.keys(debs).map((file) => describeDeb(repository, file)),
      mirrorRuntime(join(folder, "www"), components),
      packSharedImages(folder, await addonBinaries(), components.etcd),
    ]);
  });
  return { folder, repository: DISTRIBUTION };
}

async function buildRelease(version: string, components: Components): Promise<Content> {
  const folder = await cached(`served-${version}`, async (folder) => {
    console.error(`Packing the packages and images of Kubernetes ${version}`);
    const [binaries, addons] = [await kubernetesBinaries(version), await addonBinaries()];
    const tags = await imageTags(binaries, version, components.etcd);
    await mirrorKubernetes(join(folder, "www"), version, binaries, tags);
    await allFinished([
      buildPackages(join(folder, "www"), version, binaries, components.cni),
      packReleaseImages(folder, { version, binaries, addons, tags }),
    ]);
  });
  return { folder, repository: repositoryOf(version) };
}
