/** An emulated machine with a kernel of its own, at the address of a lab host. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { sshCommand } from "../../lab/enter.js";
import { removeTree, writeTree } from "../../lab/system/files.js";
import { bootFiles } from "../../lab/hosts/boot.js";
import { createDisk, removeDisk } from "../../lab/hosts/disk.js";
import { addressOf, folderOf, GATEWAY, STATE } from "../../lab/system/layout.js";
import { attempt, type Command, run, waitFor } from "../../lab/system/programs.js";
import { guestPackages } from "./packages.js";

const FOLDER = join(STATE, "guest");
const [ROOT_DISK, SWAP_DISK, CONSOLE] = ["root.img", "swap.img", "console.log"].map((name) => join(FOLDER, name));
const TAP = "guest0";
const BOOT_SECONDS = 900;

const KERNEL_OPTIONS = [
  "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet net.ifnames=0",
  // These spare the emulator work. With norandmaps it translates a program once, not at every start.
  "mitigations=off norandmaps init_on_alloc=0 cryptomgr.notests audit=0",
  // An emulated processor may stand still for seconds, which is no fault of the guest.
  "no_timer_check tsc=reliable nowatchdog systemd.default_timeout_start_sec=900 systemd.default_device_timeout_sec=900",
].join(" ");

export class Guest {
  private end?: () => Promise<unknown>;

  constructor(readonly host: number) {}

  /** Boots a new machine, and waits until it accepts a login. */
  async start(): Promise<void> {
    const packages = await guestPackages();
    await this.remove();
    await makeDisks(this.host, packages);
    await run(["ip", "-batch", "-"], {
      input: `tuntap add ${TAP} mode tap\nlink set ${TAP} master br0\nlink set ${TAP} up\n`,
    });
    const options = [
      ["-nodefaults", "-display", "none", "-machine", "q35", "-m", "4096", "-smp", "2", "-cpu", "Westmere"],
      ["-accel", "tcg,thread=multi,tb-size=2048"],
      ["-kernel", join(packages, "vmlinuz"), "-append", KERNEL_OPTIONS, "-serial", `file:${CONSOLE}`],
      ["-drive", `file=${ROOT_DISK},format=raw,if=none,id=root,cache=unsafe`, "-device", "nvme,drive=root,serial=root"],
      ["-drive", `file=${SWAP_DISK},format=raw,if=virtio,cache=unsafe`],
      ["-netdev", `tap,id=lab,ifname=${TAP},script=no,downscript=no`, "-device", "virtio-net-pci,netdev=lab,romfile="],
      ["-device", "virtio-rng-pci", "-pidfile", join(FOLDER, "qemu.pid")],
    ];
    const qemu = spawn("qemu-system-x86_64", options.flat(), { stdio: ["ignore", "inherit", "inherit"] });
    const ended = once(qemu, "exit");
    this.end = () => (qemu.kill("SIGKILL"), ended);
    await Promise.race([this.awaitBoot(""), ended.then(() => Promise.reject(new Error("QEMU ended.")))]);
  }

  /** Runs a script as root, through OpenSSH's client, and returns its trimmed output. */
  run(script: string): Promise<string> {
    return run(sshCommand(this.host, ["sudo", "sh", "-e"]) as unknown as Command, {
      input: `export KUBECONFIG=/etc/kubernetes/admin.conf\n${script}`,
      timeoutSeconds: 600,
    });
  }

  async reboot(): Promise<void> {
    const bootId = await this.run("cat /proc/sys/kernel/random/boot_id; systemd-run -q --on-active=1 systemctl reboot");
    await this.awaitBoot(bootId);
  }

  /** What a reader needs after a failure. */
  async diagnose(): Promise<string> {
    const script = `set +e; uptime; cat /proc/swaps; systemctl --failed --no-legend
      journalctl -b -u kubelet -u containerd -n 40 -o cat --no-pager | cut -c 1-400
      kubectl get pods -A -o wide --request-timeout 60s 2>&1; true`;
    const serial = (await readFile(CONSOLE, "utf8").catch(() => "")).split("\n").slice(-20).join("\n");
    return `--- console\n${serial}\n--- guest\n${await this.run(script).catch(String)}`;
  }

  async remove(): Promise<void> {
    await this.end?.();
    await attempt(["ip", "link", "delete", TAP]);
    await removeTree(FOLDER);
  }

  private awaitBoot(formerBootId: string): Promise<unknown> {
    const script = `test "$(cat /proc/sys/kernel/random/boot_id)" != "${formerBootId}"
      systemctl is-system-running --wait || true`;
    return waitFor(`the guest to boot (see ${CONSOLE})`, BOOT_SECONDS, () => this.run(script));
  }
}

/** A lab host's disk, without what makes a container look like a machine, and with two kinds of swap. */
async function makeDisks(host: number, packages: string): Promise<void> {
  await mkdir(FOLDER, { recursive: true });
  await removeDisk(host);
  await createDisk(host);
  try {
    const root = join(folderOf(host), "root");
    for (const path of Object.keys(bootFiles())) await rm(join(root, path));
    await run(["cp", "-a", join(packages, "modules"), join(root, "usr/lib")]);
    await run(["cp", "-a", join(packages, "debs"), join(root, "tmp")]);
    const [release] = await readdir(join(packages, "modules"));
    await writeTree(root, {
      [`boot/config-${release}`]: { from: join(packages, "config") },
      "etc/fstab": "/dev/nvme0n1 / ext4 defaults 0 0\n/dev/vda none swap sw 0 0\n",
      "etc/systemd/network/lab.network": `[Match]\nName=eth0\n[Network]\nAddress=${addressOf(host)}/24\nGateway=${GATEWAY}\n`,
    });
    const setUp = `dpkg -i /tmp/debs/*.deb; rm -r /tmp/debs; depmod ${release}; systemctl enable systemd-networkd`;
    await run(["chroot", root, "sh", "-ec", `${setUp}; systemctl mask serial-getty@ttyS0.service`]);
    await run(["mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d", root, ROOT_DISK, "12G"]);
  } finally {
    await removeDisk(host);
  }
  await run(["truncate", "--size=256M", SWAP_DISK]);
  await run(["mkswap", SWAP_DISK]);
}
