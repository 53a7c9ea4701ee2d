import semver from "semver";

/** 1.6.5 mended CNI for Weave. From Kubernetes 1.36 on, containerd supports it only with 2.2 and later. */
export function leastContainerd(kubernetes: string): string {
  return semver.minor(kubernetes) >= 36 ? "2.2.0" : "1.6.5";
}

export function containerdIsUsable(installed: string | undefined, kubernetes: string): boolean {
  return installed !== undefined && semver.gte(installed, leastContainerd(kubernetes));
}
