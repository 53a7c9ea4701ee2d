/** Lays out files/HOST/PATH like the official downloads that `kubewright bundle` fetches. */
import { mkdir, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { sha256Of, writeTree } from "../system/files.js";
import { run } from "../system/programs.js";
import { type Components, CONTAINERD_LAYER, DEBIAN_ROOT, debianFile } from "./debian.js";
import { NODE_PROGRAMS } from "./binaries.js";
import type { ImageTags } from "./images.js";

export async function mirrorRuntime(www: string, { containerd, runc, cni }: Components): Promise<void> {
  const release = (project: string, version: string): string =>
    join(www, "files/github.com", project, "releases/download", `v${version}`);

  const daemon = join(release("containerd/containerd", containerd), `containerd-${containerd}-linux-amd64.tar.gz`);
  await archive(daemon, join(CONTAINERD_LAYER, "usr"), ["bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"]);
  await writeChecksum(daemon, `${daemon}.sha256sum`);

  const plugins = join(release("containernetworking/plugins", cni), `cni-plugins-linux-amd64-v${cni}.tgz`);
  await archive(plugins, join(DEBIAN_ROOT, "usr/lib/cni"), ["."]);
  await writeChecksum(plugins, `${plugins}.sha256`);

  const folder = release("opencontainers/runc", runc);
  await writeTree(folder, { "runc.amd64": await debianFile("/usr/sbin/runc") });
  await writeChecksum(join(folder, "runc.amd64"), join(folder, "runc.sha256sum"));
}

export async function mirrorKubernetes(www: string, version: string, binaries: string, tags: ImageTags): Promise<void> {
  for (const name of NODE_PROGRAMS) {
    const from = join(binaries, name);
    await writeTree(join(www, `files/dl.k8s.io/release/v${version}/bin/linux/amd64`), {
      [name]: { from },
      [`${name}.sha256`]: await sha256Of(from),
    });
  }
  const constants = { DefaultEtcdVersion: tags.etcd, CoreDNSVersion: tags.coredns, PauseVersion: tags.pause };
  const lines = Object.entries(constants).map(([name, tag]) => `\t${name} = "${tag}"\n`);
  await writeTree(join(www, `files/raw.githubusercontent.com/kubernetes/kubernetes/v${version}`), {
    "cmd/kubeadm/app/constants/constants.go": `package constants\n\nconst (\n${lines.join("")})\n`,
  });
}

async function archive(file: string, folder: string, members: string[]): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await run(["tar", "--use-compress-program=gzip -1", "-cf", file, "-C", folder, ...members]);
}

async function writeChecksum(file: string, checksumFile: string): Promise<void> {
  await writeFile(checksumFile, `${await sha256Of(file)}  ${basename(file)}\n`);
}
