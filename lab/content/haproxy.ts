/** Debian 13's haproxy, for the image of the workers' balancer. It is not installed on the hosts. */
import { join } from "node:path";
import { removeTree, type Tree, treeOf } from "../system/files.js";
import { run } from "../system/programs.js";
import { cached } from "./cache.js";
import { DEBIAN_MIRROR, DEBIAN_ROOT } from "./debian.js";

/** Its arguments are the Debian system, the entry's folder and the mirror. It leaves the program and its libraries in files/. */
const BUILD = `system=$1 mirror=$3; cd "$2"
mkdir root scratch scratch-work files
mount -t overlay overlay -o "lowerdir=$system,upperdir=scratch,workdir=scratch-work" root
cp -L --remove-destination /etc/resolv.conf /etc/hosts root/etc/
inside() { chroot root env PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"; }
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >root/etc/apt/sources.list
inside apt-get -qq -o Acquire::Languages=none -o APT::Update::Error-Mode=any update
inside apt-get -qq install --download-only --no-install-recommends haproxy
inside sh -ec 'for deb in /var/cache/apt/archives/*.deb; do dpkg-deb --extract "$deb" /; done; ldconfig'
for file in /usr/sbin/haproxy $(inside ldd /usr/sbin/haproxy | grep -o '/[^ ]*'); do
  install -D "root$(inside readlink -e "$file")" "files$file"
done
umount root`;

/** Needs the Debian system. */
export async function haproxyFiles(): Promise<Tree> {
  const entry = await cached("haproxy", async (folder) => {
    await run(["unshare", "--mount", "sh", "-ec", BUILD, "sh", DEBIAN_ROOT, folder, DEBIAN_MIRROR]);
    for (const name of ["root", "scratch", "scratch-work"]) await removeTree(join(folder, name));
  });
  return treeOf(join(entry, "files"));
}
