import semver from "semver";
import type { HostSpec } from "../settings.js";
import type { System } from "../system.js";

export interface Repository {
  name: "kubernetes" | "docker";
  url: string;
  /** For apt: the suite and components that follow the URL. */
  suite: string;
  /** Where to look for the signing key, best first. */
  keyUrls: string[];
  fingerprint: string;
}

export interface TrustedRepository extends Repository {
  key: string;
}

/** The repositories of ended minors keep serving the signing key with its old expiry date. */
const newestKnownMinor = 38;

export function kubernetesRepository(spec: HostSpec, { packageManager }: System): Repository {
  const { url, key_url: keyUrl, key_fingerprint: fingerprint } = spec.settings.package_repository;
  const [format, keyName] = packageManager === "apt" ? ["deb", "Release.key"] : ["rpm", "repodata/repomd.xml.key"];
  const folder = (minor: number): string => `${url}/core:/stable:/v1.${minor}/${format}/`;
  const minor = semver.minor(spec.version);
  const minors = [...new Set([Math.max(minor, newestKnownMinor), minor])];
  const keyUrls = keyUrl ? [keyUrl] : minors.map((each) => folder(each) + keyName);
  return { name: "kubernetes", url: folder(minor), suite: "/", keyUrls, fingerprint };
}

/** The RHEL family packages no containerd, and Debian's is older than containerd lists for Kubernetes 1.36. */
export function usesDockerRepository(spec: HostSpec, system: System): boolean {
  const choice = spec.settings.package_repository.containerd;
  if (choice !== "auto") return choice === "docker";
  if (system.packageManager === "dnf") return !["fedora", "amzn"].includes(system.os.id);
  return semver.minor(spec.version) >= 36;
}

export function dockerRepository(spec: HostSpec, { os, packageManager }: System): Repository {
  const { containerd_url: base, containerd_key_fingerprint: fingerprint } = spec.settings.package_repository;
  if (packageManager === "apt") {
    const url = `${base}/${[os.id, ...os.like].includes("ubuntu") ? "ubuntu" : "debian"}`;
    return {
      name: "docker",
      url,
      suite: `${os.codename} stable`,
      keyUrls: [`${url}/gpg`],
      fingerprint: fingerprint || "9DC858229FC7DD38854AE2D88D81803C0EBFCD88",
    };
  }
  const folder = `${base}/${["fedora", "rhel"].includes(os.id) ? os.id : "centos"}`;
  return {
    name: "docker",
    url: `${folder}/${os.version.split(".")[0]}/$basearch/stable`,
    suite: "",
    keyUrls: [`${folder}/gpg`],
    fingerprint: fingerprint || "060A61C51B558A7F742B77AAC52FEB6B621E9F35",
  };
}
