/** The lab's network: a bridge in a namespace of its own. It has no uplink, so no packet can leave. */
import { existsSync, readFileSync, statSync } from "node:fs";
import { addressOf, GATEWAY, ipv6AddressOf, NAMESPACE, NAMESPACE_FILE } from "./layout.js";
import { attempt, type Command, run } from "./programs.js";

/** `ip netns exec` would also remount /sys, which hides the cgroups that runc needs. */
export function inLab(...command: string[]): Command {
  return ["nsenter", `--net=${NAMESPACE_FILE}`, "--", ...command];
}

export function networkExists(): boolean {
  return existsSync(NAMESPACE_FILE) && readFileSync("/proc/self/mountinfo", "utf8").includes(` ${NAMESPACE_FILE} `);
}

export function insideLab(): boolean {
  return networkExists() && statSync(NAMESPACE_FILE).ino === statSync("/proc/self/ns/net").ino;
}

export async function createNetwork(): Promise<void> {
  await run(["ip", "netns", "add", NAMESPACE]);
  await ip(inLab(), [
    "link set lo up",
    `link add br0 address ${macOf(0)} type bridge`,
    `address add ${GATEWAY}/24 dev br0`,
    "link set br0 up",
  ]);
  // These belong to the namespace. A router without routes answers "unreachable", which spares hosts a time-out.
  await run(inLab("sh", "-ec", "cd /proc/sys/net/ipv4; echo 1 >ip_forward; echo 0 >icmp_ratelimit"));
}

export async function removeNetwork(): Promise<void> {
  if (existsSync(NAMESPACE_FILE)) await run(["ip", "netns", "delete", NAMESPACE]);
}

/** Gives the network namespace of process `pid` the host's interface, addresses and default route. */
export async function addInterface(host: number, pid: number): Promise<void> {
  await ip(inLab(), [
    `link add ${portOf(host)} type veth peer name eth0 address ${macOf(host)} netns ${pid}`,
    // A port needs no address, and a new one makes a browser in the lab abort its requests: "the network changed".
    `link set ${portOf(host)} addrgenmode none`,
    `link set ${portOf(host)} up`,
  ]);
  await ip(
    ["nsenter", `--net=/proc/${pid}/ns/net`, "--"],
    [
      "link set lo up",
      `address add ${addressOf(host)}/24 dev eth0`,
      ...(hasIpv6(pid) ? [`address add ${ipv6AddressOf(host)}/64 dev eth0 nodad`] : []),
      "link set eth0 up",
      `route add default via ${GATEWAY}`,
    ],
  );
}

/** The machine may have been booted without IPv6. */
const hasIpv6 = (pid: number): boolean => existsSync(`/proc/${pid}/net/if_inet6`);

/** The kernel frees a dead namespace's interfaces only later, and the next boot needs the name now. */
export async function removeInterface(host: number): Promise<void> {
  await attempt(inLab("ip", "link", "delete", portOf(host)));
}

/** Off the bridge, a host keeps its carrier and its routes, as in a real partition. */
export async function setConnected(host: number, connected: boolean): Promise<void> {
  await ip(inLab(), [`link set ${portOf(host)} ${connected ? "master br0" : "nomaster"}`]);
}

function ip(enter: Command, lines: string[]): Promise<string> {
  return run([...enter, "ip", "-batch", "-"], { input: `${lines.join("\n")}\n` });
}

function portOf(host: number): string {
  return `host${host}`;
}

function macOf(host: number): string {
  return `02:77:00:00:00:${host.toString(16).padStart(2, "0")}`;
}
