/** What the lab adds to Debian 13: containerd 2 on every host, and more packages that a host can install. */
import { mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { removeTree } from "../system/files.js";
import { run } from "../system/programs.js";
import { cached, cachePath } from "./cache.js";
import { DEBIAN_MIRROR, DEBIAN_ROOT } from "./debian.js";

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

/** Needs the Debian system. */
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
