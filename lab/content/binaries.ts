/** Fetches Kubernetes, CoreDNS and Traefik: from conda-forge where micromamba is installed, else from their makers. */
import { chmod, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { store } from "../../plugin/bundle/archive.js";
import { expectFound, fetchText, request } from "../../plugin/bundle/download.js";
import { KubewrightError, messageOf } from "../../plugin/errors.js";
import { removeTree, withLock, writeTree } from "../system/files.js";
import { hasProgram, run } from "../system/programs.js";
import { cached } from "./cache.js";

export const NODE_PROGRAMS = ["kubeadm", "kubelet", "kubectl"];
export const CONTROL_PLANE = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];
const TRAEFIK_VERSION = "3.7.1";
const COREDNS_VERSION = "1.8.4";

interface Source {
  programs: string[];
  conda: string[];
  download(folder: string): Promise<void>;
}

/** Returns a folder with the programs of one Kubernetes release. */
export function kubernetesBinaries(version: string): Promise<string> {
  const programs = [...NODE_PROGRAMS, ...CONTROL_PLANE, "kube-proxy"];
  return obtain(`kubernetes-${version}`, {
    programs,
    conda: ["server", "node", "client"].map((part) => `kubernetes-${part}==${version}`),
    async download(folder) {
      for (const program of programs) {
        const url = `https://dl.k8s.io/release/v${version}/bin/linux/amd64/${program}`;
        await chmod(await download(url, `${url}.sha256`, folder), 0o755);
      }
    },
  });
}

/** Returns a folder with coredns and traefik. */
export function addonBinaries(): Promise<string> {
  const coredns = `https://github.com/coredns/coredns/releases/download/v${COREDNS_VERSION}/coredns_${COREDNS_VERSION}`;
  const traefik = `https://github.com/traefik/traefik/releases/download/v${TRAEFIK_VERSION}/traefik_v${TRAEFIK_VERSION}`;
  const archives = [
    ["coredns", `${coredns}_linux_amd64.tgz`, `${coredns}_linux_amd64.tgz.sha256`],
    ["traefik", `${traefik}_linux_amd64.tar.gz`, `${traefik}_checksums.txt`],
  ] as const;
  return obtain("addons", {
    programs: ["coredns", "traefik"],
    conda: [`coredns==${COREDNS_VERSION}`, `traefik==${TRAEFIK_VERSION}`],
    async download(folder) {
      for (const [program, url, checksums] of archives) {
        const archive = await download(url, checksums, folder);
        await run(["tar", "-xzf", archive, "--no-same-owner", "-C", folder, program]);
        await rm(archive);
      }
    },
  });
}

/** Returns a folder with helm. */
export function helmBinary(version: string): Promise<string> {
  const url = `https://get.helm.sh/helm-v${version}-linux-amd64.tar.gz`;
  return obtain(`helm-${version}`, {
    programs: ["helm"],
    conda: [`kubernetes-helm==${version}`],
    async download(folder) {
      const archive = await download(url, `${url}.sha256sum`, folder);
      await run(["tar", "-xzf", archive, "--no-same-owner", "--strip-components=1", "-C", folder, "linux-amd64/helm"]);
      await rm(archive);
    },
  });
}

/** Returns the path of MinIO's server, an S3 server for the tests of backups. */
export async function minioBinary(): Promise<string> {
  const folder = await obtain("minio", {
    programs: ["minio"],
    conda: ["minio-server==2025.01.20.14.49.07"],
    download: () => Promise.reject(new Error("MinIO comes only from conda-forge, so it needs micromamba.")),
  });
  return join(folder, "minio");
}

function obtain(name: string, source: Source): Promise<string> {
  return cached(name, async (folder) => {
    const ways = [
      ...(hasProgram("micromamba") ? [() => fromConda(source, folder)] : []),
      () => source.download(folder),
    ];
    const failures: string[] = [];
    for (const way of ways) {
      try {
        return await way();
      } catch (error) {
        failures.push(messageOf(error));
      }
    }
    throw new KubewrightError({
      code: "lab-download-failed",
      message: `Could not fetch ${name}:\n${failures.join("\n")}`,
      advice:
        "Check the version, and that this machine reaches conda-forge (with micromamba) or dl.k8s.io and github.com.",
    });
  });
}

async function fromConda({ programs, conda }: Source, folder: string): Promise<void> {
  const prefix = join(folder, "conda");
  const options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel=conda-forge"];
  await withLock("conda", () => run(["micromamba", "create", ...options, "--prefix", prefix, ...conda]));
  await writeTree(folder, Object.fromEntries(programs.map((name) => [name, { from: join(prefix, "bin", name) }])));
  await removeTree(prefix);
}

async function download(url: string, checksumUrl: string, folder: string): Promise<string> {
  const { signal } = new AbortController();
  const checksums = await fetchText(checksumUrl, signal);
  const { file, sha256 } = await request(url, {}, signal, (reply) => {
    expectFound(url, reply);
    return store(join(folder, basename(url)), reply.body, signal);
  });
  if (!checksums.includes(sha256)) throw new Error(`${url} does not match ${checksumUrl}`);
  return file;
}
