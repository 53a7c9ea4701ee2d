/** The Debian 13 system that hosts boot, and from which the lab takes runc, etcd and the registry. */
import { mkdir, readdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { removeTree, type Tree, writeTree } from "../system/files.js";
import { attempt, run } from "../system/programs.js";
import { cached, cachePath } from "./cache.js";

const PACKAGES = [
  "systemd systemd-sysv dbus openssh-server sudo iproute2 iptables conntrack kmod procps ca-certificates",
  "curl python3 keepalived fish tcsh ufw containerd runc",
  "containernetworking-plugins etcd-server etcd-client busybox-static catatonit docker-registry",
].flatMap((line) => line.split(" "));

export const DEBIAN_MIRROR = process.env.KUBEWRIGHT_LAB_MIRROR || "http://deb.debian.org/debian";
export const DEBIAN_ROOT = join(cachePath("debian"), "root");
/** The packages of containerd and runc, as Debian ships them. */
export const DEBIAN_DEBS = join(cachePath("debian"), "debs");

export interface Components {
  containerd: string;
  runc: string;
  cni: string;
  etcd: string;
}

export async function buildDebian(): Promise<void> {
  await cached("debian", async (folder) => {
    console.error("Building the Debian 13 system; this takes a minute or two, once");
    const root = join(folder, "root");
    await writeTree(root, { "etc/dpkg/dpkg.cfg.d/lab": "force-unsafe-io\n" });
    // In a mount namespace of its own, an interrupted debootstrap leaves no /proc or /sys mounted in the cache.
    const options = ["--variant=minbase", `--include=${PACKAGES.join(",")}`];
    await run(["unshare", "--mount", "debootstrap", ...options, "trixie", root, DEBIAN_MIRROR]);

    const archives = join(root, "var/cache/apt/archives");
    await mkdir(join(folder, "debs"));
    for (const name of await readdir(archives)) {
      if (/^(containerd|runc)_/.test(name)) await rename(join(archives, name), join(folder, "debs", name));
    }
    for (const path of [archives, join(root, "var/lib/apt/lists")]) {
      await removeTree(path);
      await mkdir(join(path, "partial"), { recursive: true });
    }
  });
}

/** The upstream versions of what Debian packaged. */
export async function componentVersions(containerdDeb: string): Promise<Components> {
  const upstream = (version: string): string => /\d+\.\d+\.\d+/.exec(version)?.[0] ?? version;
  const versionOf = async (name: string): Promise<string> =>
    upstream(await run(["chroot", DEBIAN_ROOT, "dpkg-query", "--show", "--showformat=${Version}", name]));
  return {
    containerd: upstream(await run(["dpkg-deb", "--field", containerdDeb, "Version"])),
    runc: await versionOf("runc"),
    cni: await versionOf("containernetworking-plugins"),
    etcd: await versionOf("etcd-server"),
  };
}

/** Debian's programs, by the path that each shall have, with the shared libraries that they load. */
export async function withLibraries(programs: Record<string, string>): Promise<Tree> {
  const tree: Tree = {};
  for (const [target, program] of Object.entries(programs)) {
    tree[target] = await debianFile(program);
    // ldd fails on a static program, which needs nothing.
    const { stdout } = await attempt(["chroot", DEBIAN_ROOT, "ldd", program]);
    for (const [library] of stdout.matchAll(/\/\S+(?= \(0x)/g)) tree[library] ??= await debianFile(library);
  }
  return tree;
}

/** Follows links inside the Debian system, where an absolute one means something else than on this machine. */
export async function debianFile(path: string): Promise<{ from: string }> {
  return { from: join(DEBIAN_ROOT, await run(["chroot", DEBIAN_ROOT, "readlink", "-e", path])) };
}

/** An overlay's layer that replaces the system's containerd 1.7 with the containerd 2 of Debian's next release. */
export const CONTAINERD_LAYER = join(cachePath("debian-additions"), "layer");
/** The package that the layer holds. */
export const CONTAINERD_DEB = join(cachePath("debian-additions"), "containerd.deb");
/** The optional packages, with those that they depend on. */
export const OPTIONAL_DEBS = join(cachePath("debian-additions"), "debs");

const OPTIONAL = ["dnf", "rpm", "createrepo-c", "gpg", "gpg-agent", "firewalld", "nftables", "ipset", "zram-tools"];

/** Its arguments are the Debian system, the entry's folder, the mirror and the packages. apt checks the signatures. */
const BUILD = `system=$1 mirror=$3; cd "$2"; shift 3
mkdir root scratch scratch-work layer work
mount -t overlay overlay -o "lowerdir=$system,upperdir=scratch,workdir=scratch-work" root
cp -L --remove-destination /etc/resolv.conf /etc/hosts root/etc/
inside() { chroot root env PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"; }
use() {
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg $2] $mirror $1 main" >root/etc/apt/sources.list
  inside apt-get -qq -o Acquire::Languages=none -o APT::Update::Error-Mode=any update
}
use trixie check-valid-until=yes
inside apt-get -qq install --download-only --no-install-recommends "$@"
mv root/var/cache/apt/archives/*.deb debs/
# The index of Debian testing is valid for a week only, which a mirror that is a snapshot cannot keep up with.
use forky check-valid-until=no
inside apt-get -qq download containerd
mv root/containerd_*.deb containerd.deb
umount root

mount -t overlay overlay -o "lowerdir=$system,upperdir=layer,workdir=work" root
cp containerd.deb root/
inside dpkg --install /containerd.deb
rm root/containerd.deb
umount root`;

/** Adds containerd 2 for every host, and more packages that a host can install. It needs the Debian system. */
export async function buildAdditions(): Promise<void> {
  await cached("debian-additions", async (folder) => {
    console.error("Fetching containerd 2, dnf and firewalld");
    await mkdir(join(folder, "debs"));
    await run(["unshare", "--mount", "sh", "-ec", BUILD, "sh", DEBIAN_ROOT, folder, DEBIAN_MIRROR, ...OPTIONAL]);
    for (const name of await readdir(folder)) {
      if (!["layer", "debs", "containerd.deb"].includes(name)) await removeTree(join(folder, name));
    }
  });
}
