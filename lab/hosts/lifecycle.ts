/** Adds, removes, stops and disconnects hosts. Each host has a lock of its own, so processes can work on different hosts at once. */
import { existsSync, readdirSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { KubewrightError } from "../../plugin/errors.js";
import { isRunning } from "../system/containers.js";
import { folderOf, nameOf, STATE } from "../system/layout.js";
import { withLock } from "../system/files.js";
import { setConnected } from "../system/network.js";
import { createDisk, removeDisk } from "./disk.js";
import { cutMarkerOf, powerOff, powerOn } from "./power.js";

export type HostState = "running" | "cut" | "stopped";

export function listHosts(): number[] {
  const folder = join(STATE, "hosts");
  const hosts = existsSync(folder) ? readdirSync(folder).map(Number) : [];
  return hosts.filter(Number.isInteger).sort((a, b) => a - b);
}

export async function stateOf(host: number): Promise<HostState> {
  if (!(await isRunning(nameOf(host)))) return "stopped";
  return existsSync(cutMarkerOf(host)) ? "cut" : "running";
}

/** Makes and boots a host. One that exists is kept, and started if it is off. */
export function addHost(host: number): Promise<void> {
  return withLock(nameOf(host), () => (exists(host) ? ensureOn(host) : create(host)));
}

export function removeHost(host: number): Promise<void> {
  return withLock(nameOf(host), () => destroy(host));
}

/** Puts a new machine, with an empty disk and new SSH host keys, at the host's address. */
export const replaceHost = onExisting(create);
export const stopHost = onExisting(powerOff);
export const startHost = onExisting(ensureOn);
export const rebootHost = onExisting(powerCycle);

export const cutHost = onExisting(async (host) => {
  await writeFile(cutMarkerOf(host), "");
  if (await isRunning(nameOf(host))) await setConnected(host, false);
});

export const mendHost = onExisting(async (host) => {
  await rm(cutMarkerOf(host), { force: true });
  if (await isRunning(nameOf(host))) await setConnected(host, true);
});

export function requireHost(host: number): void {
  if (exists(host)) return;
  throw new KubewrightError({
    code: "lab-no-such-host",
    message: `The lab has no ${nameOf(host)}.`,
    advice: `Make it with \`kubewright lab add ${host}\`.`,
  });
}

function onExisting(work: (host: number) => Promise<void>): typeof work {
  return (host) =>
    withLock(nameOf(host), () => {
      requireHost(host);
      return work(host);
    });
}

/** The container's config is written at the first boot, so a disk whose making was interrupted does not count. */
function exists(host: number): boolean {
  return existsSync(join(folderOf(host), "config.json"));
}

async function create(host: number): Promise<void> {
  await destroy(host);
  await createDisk(host);
  await powerOn(host);
}

async function destroy(host: number): Promise<void> {
  if (!existsSync(folderOf(host))) return;
  await powerOff(host);
  await removeDisk(host);
}

async function ensureOn(host: number): Promise<void> {
  if (!(await isRunning(nameOf(host)))) await powerCycle(host);
}

async function powerCycle(host: number): Promise<void> {
  await powerOff(host);
  await powerOn(host);
}
