/** Where the parts of a bundle are published. */
import { posix } from "node:path";
import semver from "semver";
import { unlessFails } from "../errors.js";
import { downloadFailed, fetchText } from "./download.js";
import type { SOFTWARE } from "./manifest.js";
import type { Recipe } from "./recipe.js";

export interface Download {
  name: (typeof SOFTWARE)[number];
  url: string;
  sha256: string;
}

const VERSIONED_IMAGES = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"];

function urlOf({ mirror }: Recipe, hostAndPath: string): string {
  return mirror ? `${mirror}/${hostAndPath}` : `https://${hostAndPath}`;
}

/** Reads a bare checksum, or the line for `name` in the output of sha256sum, which may be signed. */
function checksumIn(text: string, name: string): string | undefined {
  const entries = [...text.matchAll(/^([0-9a-f]{64})(?:[ \t]+\*?(\S+))?[ \t\r]*$/gm)];
  return entries.find(([, , file]) => file === undefined || posix.basename(file) === name)?.[1];
}

/** Fetches only checksums, so that a wrong version shows before anything large is downloaded. */
export async function findSoftware(recipe: Recipe, signal: AbortSignal): Promise<Download[]> {
  const { version, arch, containerdVersion, runcVersion, cniVersion } = recipe;
  const locate = async (name: Download["name"], folder: string, file: string, sums: string): Promise<Download> => {
    const sumsUrl = urlOf(recipe, `${folder}/${sums}`);
    const sha256 = checksumIn(await fetchText(sumsUrl, signal), file);
    if (!sha256) throw downloadFailed(sumsUrl, `it holds no checksum of ${file}`);
    return { name, url: urlOf(recipe, `${folder}/${file}`), sha256 };
  };
  const release = (project: string, tag: string): string => `github.com/${project}/releases/download/v${tag}`;
  const containerd = (flavour: string): Promise<Download> => {
    const file = `${flavour}-${containerdVersion}-linux-${arch}.tar.gz`;
    return locate("containerd.tgz", release("containerd/containerd", containerdVersion), file, `${file}.sha256sum`);
  };
  const plugins = `cni-plugins-linux-${arch}-v${cniVersion}.tgz`;
  return [
    ...(await inTurn(["kubeadm", "kubelet", "kubectl"] as const, (name) =>
      locate(name, `dl.k8s.io/release/v${version}/bin/linux/${arch}`, name, `${name}.sha256`),
    )),
    await locate("runc", release("opencontainers/runc", runcVersion), `runc.${arch}`, "runc.sha256sum"),
    // The static build runs whatever the machine's glibc is.
    (await unlessFails(containerd("containerd-static"), "bundle-source-missing")) ?? (await containerd("containerd")),
    await locate("cni-plugins.tgz", release("containernetworking/plugins", cniVersion), plugins, `${plugins}.sha256`),
  ];
}

export async function inTurn<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (const item of items) results.push(await work(item));
  return results;
}

/** kubeadm may not run on this system or architecture, so the tags that it would ask for are read from its source. */
export async function findImages(recipe: Recipe, signal: AbortSignal): Promise<string[]> {
  const { version } = recipe;
  const path = `raw.githubusercontent.com/kubernetes/kubernetes/v${version}/cmd/kubeadm/app/constants/constants.go`;
  const url = urlOf(recipe, path);
  const source = await fetchText(url, signal);
  const constant = (name: string): string => {
    const value = new RegExp(`^\\s*${name}\\s*=\\s*"([^"]+)"`, "m").exec(source)?.[1];
    if (!value) throw downloadFailed(url, `it does not define ${name}`);
    return value;
  };
  // kubeadm goes by this table, which now and then differs from its default.
  const table = /SupportedEtcdVersion\s*=\s*map\[\w+\]string\{([^}]*)\}/.exec(source)?.[1] ?? "";
  const etcd = new RegExp(`\\b${semver.minor(version)}:\\s*"([^"]+)"`).exec(table)?.[1];
  return [
    ...VERSIONED_IMAGES.map((name) => `registry.k8s.io/${name}:v${version}`),
    `registry.k8s.io/etcd:${etcd ?? constant("DefaultEtcdVersion")}`,
    `registry.k8s.io/coredns/coredns:${constant("CoreDNSVersion")}`,
    `registry.k8s.io/pause:${constant("PauseVersion")}`,
    ...recipe.image,
  ];
}
