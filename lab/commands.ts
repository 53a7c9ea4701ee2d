/** What each `kubewright lab` command does with its arguments. */
import { dump } from "js-yaml";
import { resolve } from "node:path";
import { KubewrightError } from "../plugin/errors.js";
import { loadImages } from "./content/load.js";
import { execInLab, sshCommand } from "./enter.js";
import * as lifecycle from "./hosts/lifecycle.js";
import { labInputs } from "./inputs.js";
import { eachHost, labDown, labUp } from "./lab.js";
import { replaceFile } from "./system/files.js";
import { INPUTS_FILE, LAST_HOST, parseHost, SERVED } from "./system/layout.js";
import { requireLab } from "./record.js";
import { parsePublication } from "./relay.js";
import { requireRoot } from "./system/programs.js";
import { startServices, stopServices } from "./services.js";
import { describeStatus, labStatus } from "./status.js";

export { serveRelay } from "./relay.js";

const HOST_ACTIONS = {
  add: lifecycle.addHost,
  remove: lifecycle.removeHost,
  stop: lifecycle.stopHost,
  start: lifecycle.startHost,
  reboot: lifecycle.rebootHost,
  cut: lifecycle.cutHost,
  mend: lifecycle.mendHost,
  replace: lifecycle.replaceHost,
};

export type HostAction = keyof typeof HOST_ACTIONS;

export interface UpOptions {
  masters: number;
  workers: number;
  spares: number;
  kubernetes: string[];
  hosts: boolean;
}

export async function up({ masters, workers, spares, kubernetes, hosts }: UpOptions): Promise<void> {
  const versions = [...new Set(kubernetes.map(parseVersion))];
  if (hosts && (masters < 1 || masters + workers + spares > LAST_HOST)) {
    throw new KubewrightError({
      code: "lab-bad-argument",
      message: `A lab has at least one master and at most ${LAST_HOST} hosts.`,
      advice: "Change the counts, or pass --no-hosts.",
    });
  }
  requireRoot();
  await labUp(versions);
  if (hosts) {
    const range = (after: number, length: number): number[] => Array.from({ length }, (_, index) => after + index + 1);
    await eachHost(range(0, masters + workers + spares), lifecycle.addHost);
    const inputs = labInputs({
      masters: range(0, masters),
      workers: range(masters, workers),
      spareWorkers: range(masters + workers, spares),
      version: versions[0],
    });
    await replaceFile(INPUTS_FILE, dump(inputs));
  }
  await status({});
  if (!hosts) return;
  console.log(`\nNext: kubewright lab exec -- kubewright apply -d lab -i ${INPUTS_FILE}`);
}

export async function down(options: { purge?: boolean }): Promise<void> {
  requireRoot();
  await labDown(options);
}

export async function status({ json }: { json?: boolean }): Promise<void> {
  requireRoot();
  const report = await labStatus();
  console.log(json ? JSON.stringify(report, null, 2) : describeStatus(report));
}

export async function actOnHosts(action: HostAction, names: string[]): Promise<void> {
  const hosts = names.map(parseHost);
  requireRunningLab();
  if (action !== "add" && action !== "remove") hosts.forEach(lifecycle.requireHost);
  await eachHost(hosts, HOST_ACTIONS[action]);
}

export async function ssh(name: string, command: string[]): Promise<void> {
  const host = parseHost(name);
  requireRunningLab();
  lifecycle.requireHost(host);
  process.exitCode = await execInLab(sshCommand(host, command));
}

export async function exec(command: string[], publish: string[]): Promise<void> {
  const publications = publish.map(parsePublication);
  requireRunningLab();
  process.exitCode = await execInLab(command.length > 0 ? command : [process.env.SHELL || "sh"], publications);
}

export async function load(archives: string[]): Promise<void> {
  requireRunningLab();
  for (const archive of archives) console.log((await loadImages(SERVED, resolve(archive))).join("\n"));
}

export async function services(state: "on" | "off"): Promise<void> {
  requireRunningLab();
  await (state === "on" ? startServices() : stopServices());
}

function requireRunningLab(): void {
  requireRoot();
  requireLab();
}

function parseVersion(text: string): string {
  const version = /^v?(1\.\d+\.\d+)$/.exec(text)?.[1];
  if (version) return version;
  throw new KubewrightError({
    code: "lab-bad-argument",
    message: `"${text}" is not a Kubernetes release.`,
    advice: "Give all three numbers, such as 1.33.4.",
  });
}
