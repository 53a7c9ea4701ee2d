import semver from "semver";
import { DOCKER_PACKAGE, type System } from "../system/system.js";
import type { HostSpec } from "../system/spec.js";

export interface Repository {
  name: "kubernetes" | "docker";
  url: string;
  /** For apt: the suite and components that follow the URL. */
  suite: string;
  /** Where copies of the signing key may be. */
  keyUrls: string[];
  /** Where the machine keeps its copy. */
  keyPath: string;
  fingerprint: string;
}

export interface TrustedRepository extends Repository {
  key: string;
  /** In milliseconds since 1970, or Infinity. */
  keyExpires: number;
}

export function keyPathOf(name: Repository["name"], manager: System["packageManager"]): string {
  return `${manager === "dnf" ? "/etc/pki/rpm-gpg" : "/etc/apt/keyrings"}/kubewright-${name}.asc`;
}

/**
 * When the signing key is extended, a minor's repository gets the new copy with its next release, and an ended minor's
 * never does. So the supported minors are asked too. There are three a year, and 1.38 came out in December 2026.
 */
function supportedMinors(now: Date): number[] {
  const months = (now.getUTCFullYear() - 2026) * 12 + now.getUTCMonth() - 11;
  const newest = 38 + Math.floor(months / 4);
  return [newest, newest - 1, newest - 2];
}

export function kubernetesRepository(spec: HostSpec, { packageManager }: System, now = new Date()): Repository {
  const { url, key_url: keyUrl, key_fingerprint: fingerprint } = spec.settings.package_repository;
  const [format, keyName] = packageManager === "apt" ? ["deb", "Release.key"] : ["rpm", "repodata/repomd.xml.key"];
  const folder = (minor: number): string => `${url}/core:/stable:/v1.${minor}/${format}/`;
  const minor = semver.minor(spec.version);
  const minors = [...supportedMinors(now).filter((each) => each !== minor), minor];
  const keyUrls = keyUrl ? [keyUrl] : minors.map((each) => folder(each) + keyName);
  const keyPath = keyPathOf("kubernetes", packageManager);
  return { name: "kubernetes", url: folder(minor), suite: "/", keyUrls, keyPath, fingerprint };
}

/** The RHEL family packages no containerd, and most other systems' is too old from Kubernetes 1.36 on. */
export function usesDockerRepository(spec: HostSpec, system: System): boolean {
  const choice = spec.settings.package_repository.containerd;
  if (choice !== "auto") return choice === "docker";
  if (system.packageVersions[DOCKER_PACKAGE]) return true;
  // Docker builds no packages for Amazon Linux.
  if (system.os.id === "amzn") return false;
  if (system.packageManager === "dnf" && system.os.id !== "fedora") return true;
  return semver.minor(spec.version) >= 36;
}

export function dockerRepository(spec: HostSpec, { os, packageManager }: System): Repository {
  const { containerd_url: base, containerd_key_fingerprint: fingerprint } = spec.settings.package_repository;
  const keyPath = keyPathOf("docker", packageManager);
  if (packageManager !== "dnf") {
    const url = `${base}/${[os.id, ...os.like].includes("ubuntu") ? "ubuntu" : "debian"}`;
    return {
      name: "docker",
      url,
      suite: `${os.codename} stable`,
      keyUrls: [`${url}/gpg`],
      keyPath,
      fingerprint: fingerprint || "9DC858229FC7DD38854AE2D88D81803C0EBFCD88",
    };
  }
  const folder = `${base}/${["fedora", "rhel"].includes(os.id) ? os.id : "centos"}`;
  return {
    name: "docker",
    url: `${folder}/${os.version.split(".")[0]}/$basearch/stable`,
    suite: "",
    keyUrls: [`${folder}/gpg`],
    keyPath,
    fingerprint: fingerprint || "060A61C51B558A7F742B77AAC52FEB6B621E9F35",
  };
}
