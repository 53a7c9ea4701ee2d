/** Finds Helm on the machine that runs kubewright: the one on PATH, or else a pinned release. */
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import semver from "semver";
import { type Download, type Downloader, readDownload, writeAtomically } from "../bundle/pinned.js";
import { KubewrightError, messageOf } from "../errors.js";
import { stateHome } from "../home.js";
import { MiB } from "../settings/sources.js";
import { unpack } from "./archive.js";

export const HELM_VERSION = "4.2.4";
const USABLE = ">=3.14.0 <5.0.0";

/** From the notes of that release. */
const CHECKSUMS: Record<string, string> = {
  "darwin-amd64": "6c163d687ca03c3b5c01928e53bbbcf9518278f47ce7a2f249a5a08e8bdaa2bc",
  "darwin-arm64": "d747eb4e28bd2727173d15b759fa0a17822291ec09db7ced3d55af290a3661a2",
  "linux-amd64": "c306b46f719b0a4da32d0f78ee21bf90ce8d602f15b22ab753f0674d1670a7f3",
  "linux-arm64": "564de2191b881e9f71b5606b25345821ea1682f06ab90499d3ab22b530176da1",
  "linux-ppc64le": "5c00073e9d493de201384bb7eb19d60615bd7c39db52148473e8ce6da84bc70a",
  "linux-s390x": "5396a35fca5fa46e5614140363f389ce66f96886c1b25f256d9e3028299422fa",
};

export const HELM_PLATFORMS = Object.keys(CHECKSUMS);

const GO_ARCH: Record<string, string> = { x64: "amd64", ppc64: "ppc64le" };
export const OWN_PLATFORM = `${process.platform}-${GO_ARCH[process.arch] ?? process.arch}`;

export interface Program {
  file: string;
  major: number;
}

const missing = (why: string): KubewrightError =>
  new KubewrightError({ code: "helm-missing", message: why, advice: "Put Helm 3.14 or later, or Helm 4, on PATH." });

export function helmDownload(platform: string): Download {
  const sha256 = CHECKSUMS[platform];
  if (!sha256) throw missing(`kubewright pins no Helm for ${platform}.`);
  return { url: `https://get.helm.sh/helm-v${HELM_VERSION}-${platform}.tar.gz`, sha256 };
}

/** Without the user's Helm and Kubernetes settings, and without kubewright's secrets. Proxies and trusted CAs stay. */
export function cleanEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(HELM_|KUBE|POD_NAMESPACE$)/.test(name)));
}

async function programAt(file: string, signal: AbortSignal): Promise<Program> {
  const env = { ...cleanEnvironment(), KUBECONFIG: "/dev/null", HELM_PLUGINS: "/dev/null/none" };
  const options = { env, signal, timeout: 60_000 };
  const { stdout } = await promisify(execFile)(file, ["version", "--template", "{{.Version}}"], options);
  const version = semver.coerce(stdout);
  if (!version || !semver.satisfies(version, USABLE)) throw new Error(`it is Helm ${stdout.trim()}`);
  return { file, major: version.major };
}

/** Unpacks the program of a pinned archive, once. */
export async function installHelm(reader: Downloader, download: Download): Promise<Program> {
  const file = join(stateHome(), "cache", `helm-${download.sha256}`, "helm");
  const archive = existsSync(file) ? undefined : await readDownload(reader, download);
  try {
    const files = archive ? await unpack(archive, 512 * MiB) : [];
    for (const [path, content] of files) if (path.endsWith("/helm")) await writeAtomically(file, content, 0o700);
    return await programAt(file, reader.ctx.signal);
  } catch (error) {
    reader.ctx.signal.throwIfAborted();
    throw missing(`The downloaded Helm cannot be run as ${file}: ${messageOf(error).trim()}`);
  }
}

export async function findHelm(reader: Downloader): Promise<Program> {
  const onPath = await programAt("helm", reader.ctx.signal).catch(() => undefined);
  return onPath ?? installHelm(reader, helmDownload(OWN_PLATFORM));
}
