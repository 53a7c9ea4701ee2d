import { after, afterEach, before } from "mocha";
import { onHost, tryOnHost } from "../../../lab/hosts/shell.js";
import { nameOf } from "../../../lab/system/layout.js";
import { insideLab } from "../../../lab/system/network.js";
import { expectSuccess, spawnCli } from "./cli.js";

// Outside, the lab's addresses might be somebody's real machines.
if (!insideLab()) throw new Error("Lab tests run inside the lab's network: use `sh test/lab/run.sh FILE`.");

/** Runs a bash script as root, without SSH. `on` returns its trimmed output, and throws if it fails. */
export { onHost as on, tryOnHost as tryOn };

/** Runs `kubewright lab ...`, as in `lab("stop", 12)`. */
export async function lab(...words: (string | number)[]): Promise<string> {
  const command = ["lab", ...words.map(String)];
  return expectSuccess(command, await spawnCli(command).done).stdout.trim();
}

/** Makes fresh hosts, in place of any that an earlier run has left, unless REUSE_HOSTS is set. */
export async function addHosts(hosts: number[]): Promise<void> {
  if (!process.env.REUSE_HOSTS) await lab("remove", ...hosts);
  await lab("add", ...hosts);
}

/** KEEP_LAB=1 keeps them, so that a failure can be examined. */
export async function removeHosts(hosts: number[]): Promise<void> {
  if (!process.env.KEEP_LAB) await lab("remove", ...hosts);
}

/** Call it in a `describe`: its tests get fresh hosts, and a failure prints the end of their kubelets' journals. */
export function useHosts(hosts: number[]): void {
  before("add hosts", () => addHosts(hosts));
  afterEach("show journals", async function () {
    if (this.currentTest?.state === "failed") console.log(await kubeletJournals(hosts));
  });
  after("remove hosts", () => removeHosts(hosts));
}

export async function kubeletJournals(hosts: number[]): Promise<string> {
  const tails = hosts.map(async (host) => {
    const script = "journalctl -u kubelet -n 12 -o cat --no-pager | cut -c 1-400";
    const { stdout, stderr } = await tryOnHost(host, script, { timeoutSeconds: 30 });
    return `--- kubelet on ${nameOf(host)}\n${stdout}${stderr}`;
  });
  return (await Promise.all(tails)).join("");
}
