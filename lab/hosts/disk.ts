/** A host's disk: an overlay on the shared Debian system, with the host's own name, keys and settings. */
import { randomBytes } from "node:crypto";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { CONTAINERD_LAYER, DEBIAN_ROOT } from "../content/debian.js";
import { SIGNING_KEY } from "../content/apt.js";
import { DISTRIBUTION } from "../content/publish.js";
import { removeTree, type Tree, writeTree } from "../system/files.js";
import { addressOf, folderOf, GATEWAY, nameOf, REPOSITORY_URL, SSH_KEY, SSH_USER } from "../system/layout.js";
import { attempt, type Command, run } from "../system/programs.js";
import { bootFiles } from "./boot.js";

/** Servers that only the lab needs, and units that would reach the machine's kernel, disks or consoles. */
const MASKED = [
  "etcd.service docker-registry.service",
  "systemd-binfmt.service proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount systemd-pstore.service",
  "sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount dev-hugepages.mount",
  "console-getty.service getty-static.service getty@tty1.service",
  "apt-daily.timer apt-daily-upgrade.timer fstrim.timer e2scrub_all.timer e2scrub_reap.service",
].flatMap((line) => line.split(" "));

const FIRST_BOOT = `
rm -rf /etc/ssh/ssh_host_* /var/lib/dbus/machine-id /var/lib/etcd
ssh-keygen -q -N '' -t ed25519 -f /etc/ssh/ssh_host_ed25519_key
ssh-keygen -q -N '' -t ecdsa -f /etc/ssh/ssh_host_ecdsa_key
ssh-keygen -q -N '' -t rsa -b 2048 -f /etc/ssh/ssh_host_rsa_key
useradd --create-home --shell /bin/bash --password '*' ${SSH_USER}
install -d -m 700 -o ${SSH_USER} -g ${SSH_USER} ~${SSH_USER}/.ssh
cat >~${SSH_USER}/.ssh/authorized_keys
chown ${SSH_USER}: ~${SSH_USER}/.ssh/authorized_keys
chmod 440 /etc/sudoers.d/${SSH_USER}
mkdir -p /usr/lib/modules
`;

export async function createDisk(host: number): Promise<void> {
  const folder = folderOf(host);
  const root = join(folder, "root");
  for (const name of ["root", "upper", "work", "containerd", "kubelet"])
    await mkdir(join(folder, name), { recursive: true });
  const layers = `lowerdir=${CONTAINERD_LAYER}:${DEBIAN_ROOT},upperdir=${folder}/upper,workdir=${folder}/work`;
  const overlay = (options: string): Command => ["mount", "-t", "overlay", "overlay", "-o", options, root];
  // `volatile` (Linux 5.10) skips every fsync, so etcd does not wait for a disk that all hosts share.
  if ((await attempt(overlay(`${layers},volatile`))).status !== 0) await run(overlay(layers));

  await writeTree(root, { ...identity(host), ...settings(), ...bootFiles() });
  await run(["chroot", root, "/bin/sh", "-ec", `PATH=/usr/sbin:/usr/bin${FIRST_BOOT}`], {
    input: await readFile(`${SSH_KEY}.pub`, "utf8"),
  });
}

export async function removeDisk(host: number): Promise<void> {
  await attempt(["umount", "--lazy", join(folderOf(host), "root")]);
  await removeTree(folderOf(host));
}

function identity(host: number): Tree {
  return {
    "etc/hostname": `${nameOf(host)}\n`,
    "etc/hosts": `127.0.0.1 localhost\n::1 localhost\n${addressOf(host)} ${nameOf(host)}\n`,
    "etc/machine-id": `${randomBytes(16).toString("hex")}\n`,
  };
}

function settings(): Tree {
  const keyring = "usr/share/keyrings/lab-distribution.asc";
  return {
    ...Object.fromEntries(MASKED.map((unit) => [`etc/systemd/system/${unit}`, { link: "/dev/null" }])),
    [keyring]: { from: SIGNING_KEY },
    "etc/apt/sources.list": `deb [signed-by=/${keyring}] ${REPOSITORY_URL}/${DISTRIBUTION}/ /\n`,
    "etc/resolv.conf": `nameserver ${GATEWAY}\n`,
    [`etc/sudoers.d/${SSH_USER}`]: `${SSH_USER} ALL=(ALL) NOPASSWD: ALL\n`,
    // Every client has the gateway's address, so one rehearsed bad login would lock all of them out.
    "etc/ssh/sshd_config.d/lab.conf": "PerSourcePenalties no\n",
    "etc/systemd/journald.conf.d/lab.conf": "[Journal]\nReadKMsg=no\nAudit=\nSystemMaxUse=64M\n",
    "etc/systemd/system.conf.d/lab.conf": "[Manager]\nDefaultTimeoutStopSec=10s\n",
  };
}
