/** What a guest needs beyond the lab's Debian system: a kernel with its modules, udev and zramswap. */
import { mkdir, readdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { cached } from "../../lab/content/cache.js";
import { buildDebian, DEBIAN_ROOT } from "../../lab/content/debian.js";
import { removeTree, writeTree } from "../../lab/system/files.js";
import { run } from "../../lab/system/programs.js";

const PACKAGES = ["udev", "zram-tools"];
const KERNEL = "linux-image-cloud-amd64";

/** Returns a folder that holds vmlinuz, its config, modules/ and debs/. The first call needs Debian's mirror. */
export async function guestPackages(): Promise<string> {
  await buildDebian();
  return cached("guest", async (folder) => {
    const scratch = join(folder, "scratch");
    const mirror = process.env.KUBEWRIGHT_LAB_MIRROR || "http://deb.debian.org/debian";
    const keyring = join(DEBIAN_ROOT, "usr/share/keyrings/debian-archive-keyring.gpg");
    await writeTree(scratch, { "sources.list": `deb [signed-by=${keyring}] ${mirror} trixie main\n` });
    for (const path of ["scratch/lists/partial", "debs/partial"]) await mkdir(join(folder, path), { recursive: true });
    const options = [
      `Dir::Etc::SourceList=${scratch}/sources.list`,
      "Dir::Etc::SourceParts=/dev/null",
      `Dir::State=${scratch}`,
      `Dir::State::status=${DEBIAN_ROOT}/var/lib/dpkg/status`,
      `Dir::Cache=${scratch}`,
      `Dir::Cache::Archives=${folder}/debs`,
      "Acquire::Languages=none",
      "APT::Sandbox::User=root",
    ].flatMap((option) => ["-o", option]);
    const apt = (...words: string[]): Promise<string> => run(["env", "-C", scratch, "apt-get", ...options, ...words]);
    await apt("update");
    await apt("install", "--yes", "--download-only", "--no-install-recommends", ...PACKAGES);

    // The kernel is only unpacked. It has the NVMe driver built in, so the guest needs no initrd.
    const image = /linux-image-\d\S+/.exec(await run(["apt-cache", ...options, "depends", KERNEL]))?.[0] ?? KERNEL;
    await apt("download", image);
    const [deb] = (await readdir(scratch)).filter((name) => name.endsWith(".deb"));
    await run(["dpkg-deb", "--extract", join(scratch, deb), scratch]);
    const release = image.replace("linux-image-", "");
    await rename(join(scratch, `boot/vmlinuz-${release}`), join(folder, "vmlinuz"));
    await rename(join(scratch, `boot/config-${release}`), join(folder, "config"));
    await rename(join(scratch, "usr/lib/modules"), join(folder, "modules"));
    await removeTree(scratch);
  });
}
