/** Chooses the release of Docker's containerd package. */
import semver from "semver";
import { KubewrightError } from "../../errors.js";
import type { Host } from "../../ssh/host.js";
import type { Script } from "../../ssh/shell.js";
import { VERSIONS } from "../../versions.js";
import { DOCKER_PACKAGE, REPLACED_BY_DOCKER, type System } from "../system/system.js";
import { readOffers } from "./offers.js";
import type { TrustedRepository } from "./repositories.js";
import type { HostSpec } from "../system/spec.js";
import { containerdIsUsable, leastContainerd } from "../../settings/host.js";

/** The x.y.z in a release such as 1:2.3.6-1~ubuntu.24.04~noble. A release candidate has none. */
export function upstreamVersion(release: string): string | undefined {
  return /^(?:\d+:)?(\d+\.\d+\.\d+)(?![\d.]*[~-](?:alpha|beta|rc))/.exec(release)?.[1];
}

/**
 * The newest patch of the series that we pin. Docker does not build every series for every system, so failing that it
 * is the nearest older series that Kubernetes accepts, and then the nearest newer one.
 */
export function chooseContainerd(releases: string[], kubernetes: string): string | undefined {
  const usable = releases
    .filter((release) => containerdIsUsable(upstreamVersion(release), kubernetes))
    .map((release) => ({ release, version: upstreamVersion(release) ?? "" }))
    .sort(
      (a, b) => semver.compare(a.version, b.version) || a.release.localeCompare(b.release, "en", { numeric: true }),
    );
  const newestUpTo = (series = "0.0.0"): string | undefined =>
    usable.findLast(({ version }) => semver.lt(version, semver.inc(series, "preminor") ?? series))?.release;
  return newestUpTo(VERSIONS.containerd) ?? newestUpTo(usable[0]?.version);
}

export function describeNewest(releases: string[]): string {
  const newest = semver.rsort(releases.flatMap((release) => upstreamVersion(release) ?? []))[0];
  return newest ? `has containerd up to ${newest}` : "has no containerd";
}

/** Asks Docker's repository, and changes nothing. Throws if it has no release that this machine can take. */
export async function findContainerdRelease(
  host: Host,
  spec: HostSpec,
  system: System,
  environment: Script,
  repository: TrustedRepository,
): Promise<string> {
  const offers = await readOffers(host, system, environment, { repository, names: [DOCKER_PACKAGE] });
  const releases = offers.releasesOf(DOCKER_PACKAGE);
  const release = chooseContainerd(releases, spec.version);
  const where = { host: host.address, step: "choose containerd", input: "package_repository" };
  if (!release) {
    const needed = `Kubernetes ${spec.version} needs ${leastContainerd(spec.version)} or later.`;
    const found = `${repository.url} ${describeNewest(releases)} for ${system.os.name}, and ${needed}`;
    throw new KubewrightError({
      code: "containerd-too-old",
      ...where,
      message: [found, ...offers.complaints].join(" "),
      advice: "Install a newer containerd yourself, or set install_from to bundle, which brings one.",
    });
  }
  const displaced = offers.displaced.filter((name) => !REPLACED_BY_DOCKER.includes(name));
  if (displaced.length === 0) return release;
  throw new KubewrightError({
    code: "containerd-too-old",
    ...where,
    message: `The machine needs a newer containerd, and Docker's package would remove ${displaced.join(", ")}.`,
    advice: `Remove those packages, or install containerd ${leastContainerd(spec.version)} or later yourself.`,
  });
}
