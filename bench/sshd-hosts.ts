/** Hosts that run sshd in place of systemd, so that hundreds fit on one machine. */
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { containerOf, powerButtonOf } from "../lab/hosts/boot.js";
import { createDisk } from "../lab/hosts/disk.js";
import { listHosts, removeHost } from "../lab/hosts/lifecycle.js";
import { eachHost } from "../lab/lab.js";
import { type Container, createContainer, mount, runc } from "../lab/system/containers.js";
import { writeTree } from "../lab/system/files.js";
import { DEFAULT_VERSION, folderOf, GATEWAY, nameOf } from "../lab/system/layout.js";
import { addInterface, inLab, setConnected } from "../lab/system/network.js";
import { run, waitFor } from "../lab/system/programs.js";
import { SERVER_PORT } from "../plugin/verify/probe-scripts.js";

const CAPABILITIES = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER KILL NET_BIND_SERVICE SETGID SETUID SYS_CHROOT".split(" ");
/** The kernel's settings, its swap and the machine's UUID are not a host's own. */
const APART = {
  readonlyPaths: ["/proc/sys", "/proc/sysrq-trigger"],
  maskedPaths: ["/proc/swaps", "/sys/devices/virtual/dmi"],
};

const sshdLog = (host: number): string => readFileSync(join(folderOf(host), "console.log"), "utf8");

export const loginsAt = (host: number): number => sshdLog(host).split("Accepted publickey").length - 1;

/** Preflight looks for systemd's folder. */
function sshdContainer(host: number, settings: string[]): Container {
  const whole = containerOf(host);
  const script = 'mkdir -p /run/sshd /run/systemd/system; exec catatonit -- /usr/sbin/sshd -D -e "$@"';
  return {
    ...whole,
    command: ["/bin/sh", "-ec", script, "sh", ...settings.map((setting) => `-o${setting}`)],
    capabilities: CAPABILITIES,
    mounts: whole.mounts.filter(({ source }) => source !== powerButtonOf(host)),
    linux: APART,
  };
}

async function start(host: number): Promise<void> {
  await run(runc("start", nameOf(host)));
  await waitFor(`sshd on ${nameOf(host)}`, 60, () => Promise.resolve(assert.match(sshdLog(host), /Server listening/)));
}

/** A lab host, with its own disk and its usual address. `settings` are for its sshd. */
export async function addSshdHost(host: number, settings: string[] = []): Promise<void> {
  await removeHost(host);
  await createDisk(host);
  await addInterface(host, await createContainer(sshdContainer(host, settings)));
  await setConnected(host, true);
  await start(host);
}

/** This one has the disk that the stand-ins share. They are numbered after it, beyond the lab's own hosts. */
const TEMPLATE = 1000;
export const SERVICE_CIDR = "10.96.0.0/16";
const API_SERVICE = "10.96.0.1";
/** See `Kubelets`. */
export const KUBELETS_FIFO = join(folderOf(TEMPLATE), "kubelets");

export const standInHosts = (count: number): number[] =>
  Array.from({ length: count }, (_, index) => TEMPLATE + 1 + index);

export const standInAddress = (host: number): string =>
  `10.78.${Math.floor((host - TEMPLATE) / 100)}.${(host % 100) + 1}`;

/** Workers that have the programs of bench/stand-ins. Every tenth gives one session at a time. */
export async function addStandIns(hosts: number[]): Promise<void> {
  await removeStandIns();
  await createDisk(TEMPLATE);
  await writeTree(join(folderOf(TEMPLATE), "root"), { "opt/cni/bin/loopback": { script: "" } });
  await run(["mkfifo", "--mode=600", KUBELETS_FIFO]);
  // Real workers would not take the processor from kubewright and the master. Together they weigh as four processes.
  const shares = Math.ceil(4096 / hosts.length);
  await eachHost(hosts, async (host) => {
    await connectStandIn(host, await createContainer(await standInContainer(host, shares)));
    await start(host);
  });
}

export async function removeStandIns(): Promise<void> {
  const hosts = listHosts().filter((host) => host > TEMPLATE);
  await eachHost(hosts, removeHost);
  await removeHost(TEMPLATE);
}

async function standInContainer(host: number, shares: number): Promise<Container> {
  const [folder, root] = [folderOf(host), join(folderOf(TEMPLATE), "root")];
  const [name, address] = [nameOf(host), standInAddress(host)];
  await writeTree(folder, {
    "etc/hosts": `127.0.0.1 localhost\n${address} ${name}\n`,
    "etc/machine-id": `${String(host).padStart(32, "0")}\n`,
    "etc/stand-in": `NAME=${name} ADDRESS=${address} VERSION=${DEFAULT_VERSION} API_SERVICE=${API_SERVICE}\n`,
  });
  const own = async (path: string) => {
    const [upper, work] = [join(folder, path), join(folder, "work", path)];
    for (const each of [upper, work]) await mkdir(each, { recursive: true });
    const layers = [`lowerdir=${root}${path}`, `upperdir=${upper}`, `workdir=${work}`];
    return mount(path, "overlay", "overlay", ...layers, "volatile");
  };
  // The second port answers when the master's probe pod calls a pod on another node.
  const settings = ["Port=22", `Port=${SERVER_PORT}`, "HostKey=/etc/ssh/ssh_host_ed25519_key"];
  const container = sshdContainer(host, [...settings, ...(host % 10 === 0 ? ["MaxSessions=1"] : [])]);
  const bridging = existsSync("/proc/sys/net/bridge") && { "net.bridge.bridge-nf-call-iptables": "1" };
  return {
    ...container,
    root: { path: root, readonly: true },
    capabilities: [...CAPABILITIES, "NET_ADMIN"],
    mounts: [
      ...container.mounts.filter(({ type }) => type !== "bind"),
      ...(await Promise.all(["/etc", "/var"].map(own))),
      ...["/tmp", "/usr/local/sbin"].map((path) => mount(path, "tmpfs", "tmpfs")),
      mount("/usr/local/bin", "bind", resolve("bench/stand-ins"), "bind", "ro"),
      mount("/dev/kubelets", "bind", KUBELETS_FIFO, "bind"),
    ],
    linux: { ...APART, sysctl: { "net.ipv4.ip_forward": "1", ...bridging }, resources: { cpu: { shares } } },
  };
}

/**
 * Each has a link of its own to the lab's gateway, which routes. The neighbours are permanent, because the kernel's
 * limit on learnt ones holds for the whole machine.
 */
async function connectStandIn(host: number, pid: number): Promise<void> {
  const [port, address] = [`host${host}`, standInAddress(host)];
  const [near, far] = ["02:78:00:00:00:01", "02:78:00:00:00:02"];
  const up = (link: string): string[] => [`link set ${link} addrgenmode none`, `link set ${link} up`];
  const gateway = [
    `link add ${port} address ${near} type veth peer name eth0 address ${far} netns ${pid}`,
    ...up(port),
    `route add ${address}/32 dev ${port} src ${GATEWAY}`,
    `neighbour add ${address} lladdr ${far} dev ${port} nud permanent`,
  ];
  const inside = [
    "link set lo up",
    `address add ${address}/32 dev eth0`,
    ...up("eth0"),
    `route add default via ${GATEWAY} dev eth0 onlink`,
    `neighbour add ${GATEWAY} lladdr ${near} dev eth0 nud permanent`,
  ];
  await run(inLab("ip", "-batch", "-"), { input: `${gateway.join("\n")}\n` });
  await run(["nsenter", `--net=/proc/${pid}/ns/net`, "ip", "-batch", "-"], { input: `${inside.join("\n")}\n` });
}
