/** Makes a container behave like a machine of its own, without changing the settings of the real machine's kernel. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Container, mount } from "../system/containers.js";
import type { Tree } from "../system/files.js";
import { folderOf, nameOf } from "../system/layout.js";

const BOOT_SCRIPT = "/usr/lib/kubewright-lab/boot";
/** A FIFO to the watcher outside. It is in /dev because systemd leaves that mounted while it shuts down. */
const POWER_BUTTON = "/dev/lab-power";

/** Not among them: SYS_BOOT, SYS_MODULE, SYS_RAWIO, SYS_RESOURCE, SYS_TIME and the MAC capabilities. */
const CAPABILITIES = [
  "AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN DAC_OVERRIDE DAC_READ_SEARCH",
  "FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MKNOD NET_ADMIN NET_BIND_SERVICE NET_BROADCAST",
  "NET_RAW PERFMON SETFCAP SETGID SETPCAP SETUID SYS_ADMIN SYS_CHROOT SYS_NICE SYS_PTRACE SYS_TTY_CONFIG SYSLOG",
].flatMap((line) => line.split(" "));

const BOOT = `#!/bin/sh -e
private() {
  file=$(mktemp /run/lab.XXXXXX)
  printf '%b\\n' "$2" >"$file"
  chmod 644 "$file"
  mount --bind "$file" "$1"
}

# Of the kernel's settings, only the network's belong to this host.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
[ ! -e /proc/sysrq-trigger ] || mount --bind /dev/null /proc/sysrq-trigger
# The kubelet does not start unless it has these values or can set them.
private /proc/sys/vm/overcommit_memory 1
private /proc/sys/vm/panic_on_oom 0
private /proc/sys/kernel/panic 10
private /proc/sys/kernel/panic_on_oops 1
private /proc/sys/kernel/keys/root_maxkeys 1000000
private /proc/sys/kernel/keys/root_maxbytes 25000000

private /proc/sys/kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
[ ! -e /proc/swaps ] || private /proc/swaps 'Filename\\tType\\tSize\\tUsed\\tPriority'
[ ! -d /sys/devices/virtual/dmi ] || mount -t tmpfs -o ro tmpfs /sys/devices/virtual/dmi

# A new namespace inherits these, and a fresh machine has them off.
echo 0 >/proc/sys/net/ipv4/ip_forward
[ ! -d /proc/sys/net/bridge ] || echo 0 >/proc/sys/net/bridge/bridge-nf-call-iptables

mount --make-rshared /
exec /usr/lib/systemd/systemd "$@"
`;

/** systemd cannot end a container that lacks CAP_SYS_BOOT, so the last unit of a shutdown asks the lab to. */
function lastUnit(action: "reboot" | "stop"): string {
  return `[Unit]
Description=Ask the lab to ${action} this host
DefaultDependencies=no
Requires=shutdown.target umount.target final.target
After=shutdown.target umount.target final.target

[Service]
Type=oneshot
ExecStart=/bin/sh -c 'echo ${action} >${POWER_BUTTON}'
`;
}

/**
 * On cgroup v1, systemd removes empty groups of the devices controller while the kubelet makes a pod's group below
 * them, and that pod then starts 10 s or more late. A process in the group prevents this.
 */
const KEEP_CGROUP = `[Unit]
ConditionPathIsDirectory=/sys/fs/cgroup/devices

[Service]
Environment=GROUP=/sys/fs/cgroup/devices/kubepods.slice/kubepods-%i.slice
ExecStart=/bin/sh -ec 'mkdir -p $GROUP; echo 0 >$GROUP/cgroup.procs; exec sleep infinity'
Restart=on-failure
`;

export function bootFiles(): Tree {
  return {
    [BOOT_SCRIPT]: { script: BOOT },
    "etc/systemd/system/keep-cgroup@.service": KEEP_CGROUP,
    "etc/systemd/system/multi-user.target.d/lab.conf":
      "[Unit]\nWants=keep-cgroup@burstable.service keep-cgroup@besteffort.service\n",
    "etc/systemd/system/systemd-reboot.service": lastUnit("reboot"),
    "etc/systemd/system/systemd-poweroff.service": lastUnit("stop"),
    "etc/systemd/system/systemd-halt.service": lastUnit("stop"),
  };
}

export function cgroupVersion(): 1 | 2 {
  return existsSync("/sys/fs/cgroup/cgroup.controllers") ? 2 : 1;
}

export function powerButtonOf(host: number): string {
  return join(folderOf(host), "power");
}

export function containerOf(host: number): Container {
  const folder = folderOf(host);
  const legacy = ["systemd.unified_cgroup_hierarchy=0", "SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1"];
  return {
    name: nameOf(host),
    folder,
    root: { path: join(folder, "root") },
    command: [BOOT_SCRIPT, ...(cgroupVersion() === 1 ? legacy : [])],
    capabilities: CAPABILITIES,
    mounts: [
      mount("/dev/pts", "devpts", "devpts", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"),
      mount("/dev/shm", "tmpfs", "shm", "mode=1777"),
      mount(POWER_BUTTON, "bind", powerButtonOf(host), "bind"),
      mount("/sys", "sysfs", "sysfs", "ro"),
      mount("/sys/fs/cgroup", "cgroup", "cgroup", "rw"),
      mount("/run", "tmpfs", "tmpfs", "mode=755"),
      // An overlay cannot hold the upper layer of another, so these two are plain folders.
      mount("/var/lib/containerd", "bind", join(folder, "containerd"), "rbind"),
      mount("/var/lib/kubelet", "bind", join(folder, "kubelet"), "rbind"),
    ],
    linux: {
      // The kubelet reads /dev/kmsg, and privileged pods such as kube-proxy ask for every device.
      devices: [{ path: "/dev/kmsg", type: "c", major: 1, minor: 11, fileMode: 0o400 }],
      resources: { devices: [{ allow: true, access: "rwm" }] },
    },
  };
}
