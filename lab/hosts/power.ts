/** Switches a host on and off. The caller holds the host's lock. */
import { spawn } from "node:child_process";
import { closeSync, constants, existsSync, openSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { createContainer, destroyContainer, runc } from "../system/containers.js";
import { cliCommand, folderOf, nameOf } from "../system/layout.js";
import { addInterface, removeInterface, setConnected } from "../system/network.js";
import { run, waitFor } from "../system/programs.js";
import { containerOf, powerButtonOf } from "./boot.js";
import { onHost } from "./shell.js";

/** Waits until the host writes `reboot` or `stop`, and runs that lab command. */
const WATCHER = 'read -r action; case $action in reboot | stop) exec "$1" "$2" lab "$action" "$3" </dev/null ;; esac';

/** A host with a failed unit is `degraded`, and has finished booting too. */
const BOOTED = "systemctl is-system-running --wait | grep -E '^(running|degraded)$'";

/** The file whose presence keeps a host off the network, across reboots too. */
export function cutMarkerOf(host: number): string {
  return join(folderOf(host), "cut");
}

/** Boots with a new network namespace, so that routes, rules and addresses are lost as on a real machine. */
export async function powerOn(host: number): Promise<void> {
  await watchPowerButton(host);
  await addInterface(host, await createContainer(containerOf(host)));
  await setConnected(host, !existsSync(cutMarkerOf(host)));
  await run(runc("start", nameOf(host)));
  const what = `${nameOf(host)} to boot (see ${join(folderOf(host), "console.log")})`;
  await waitFor(what, 180, () => onHost(host, BOOTED));
}

export async function powerOff(host: number): Promise<void> {
  dismissWatcher(host);
  // The interface goes first, so that peers see silence as in a power cut, and no closed connections.
  await removeInterface(host);
  await destroyContainer(nameOf(host));
}

async function watchPowerButton(host: number): Promise<void> {
  await run(["mkfifo", "--mode=600", powerButtonOf(host)]);
  const button = openSync(powerButtonOf(host), "r+");
  const log = openSync(join(folderOf(host), "watcher.log"), "a");
  const words = ["-c", WATCHER, "kubewright-lab-watcher", ...cliCommand(), String(host)];
  spawn("sh", words, { cwd: "/", detached: true, stdio: [button, log, log] }).unref();
  closeSync(button);
  closeSync(log);
}

function dismissWatcher(host: number): void {
  if (!existsSync(powerButtonOf(host))) return;
  const button = openSync(powerButtonOf(host), constants.O_RDWR | constants.O_NONBLOCK);
  writeSync(button, "dismissed\n");
  closeSync(button);
  rmSync(powerButtonOf(host));
}
