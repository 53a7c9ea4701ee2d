/** The groups that build real clusters. A cluster that was built for one row goes on to serve others. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { stopHost } from "../lab/hosts/lifecycle.js";
import { kubectlOn, onHost } from "../lab/hosts/shell.js";
import { addressOf, DEFAULT_VERSION, nameOf } from "../lab/system/layout.js";
import { assertWorking, freshMachines, hostsOf, onCluster, type Topology } from "./machines.js";
import { alternate, type BenchOptions, Cli, type Sample, type Timing } from "./measure.js";
import { inputsOf, installFromAfar, installOurs } from "./ours.js";
import { byAnsible, byHand } from "./peers.js";
import { printLimit, printRatio, printTimes } from "./table.js";
import { printUpgrades, underRequests, type Upgrade } from "./upgrade.js";

const SMALL: Topology = { masters: [101], workers: [102, 103], version: DEFAULT_VERSION };
const [ADDED, SPARE] = [104, 105];
const GROWN: Topology = { ...SMALL, workers: [...SMALL.workers, ADDED] };
const IMPORTED: Topology = { ...SMALL, imported: true };
const WIDE: Topology = { ...SMALL, workers: [102, 103, 104, 105, 106, 107, 108, 109] };
/** It is built with the release before, so that it can be upgraded. */
const HA: Topology = { masters: [101, 102, 103], workers: [104, 105], version: "1.33.4" };
const ROUND_TRIP_MS = 100;
/** How much a count may grow from 2 to 8 workers and still be called flat. Waiting makes it vary a little. */
const FLAT = 1.1;

async function addWorker(add: () => Promise<Sample>): Promise<Sample> {
  await freshMachines([ADDED]);
  const sample = await add();
  await assertWorking(GROWN);
  return sample;
}

/** Cuts the added worker's power, and starts heal once Kubernetes has noticed. */
async function healWorker(cli: Cli): Promise<{ ready: Timing; whole: Timing }> {
  const [master] = SMALL.masters;
  await stopHost(ADDED);
  await freshMachines([SPARE]);
  await kubectlOn(master, ["wait", `node/${nameOf(ADDED)}`, "--for=condition=Ready=Unknown", "--timeout=300s"]);
  const states = '{.metadata.name}={.status.conditions[?(@.type=="Ready")].status}{"\\n"}';
  const watch = `kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes --watch -o 'jsonpath=${states}'`;
  const isReady = onHost(master, `grep -qxF ${nameOf(SPARE)}=True < <(${watch} 2>/dev/null)`);
  const began = performance.now();
  const [ready, whole] = await Promise.all([
    isReady.then(() => ({ seconds: (performance.now() - began) / 1000 })),
    cli.run(["heal", "--yes"]),
  ]);
  await assertWorking({ ...SMALL, workers: [...SMALL.workers, SPARE] });
  return { ready, whole };
}

/** 1 master and 2 workers. kubewright and the script each add a worker to their cluster, and kubewright heals that one. */
export async function install({ runs, fewer, folder }: BenchOptions): Promise<void> {
  const added = { ours: [] as Sample[], hand: [] as Sample[] };
  const heals: { ready: Timing; whole: Timing }[] = [];
  const sides = {
    ours() {
      const cli = new Cli(folder);
      const goOn = async (): Promise<void> => {
        added.ours.push(await addWorker(() => cli.run(["scale", "workers", "+1"])));
        if (heals.length < fewer(2)) heals.push(await healWorker(cli));
      };
      return onCluster(SMALL, () => installOurs(cli, SMALL, [ADDED, SPARE]), goOn, [ADDED, SPARE]);
    },
    hand() {
      const goOn = async (): Promise<void> => {
        added.hand.push(await addWorker(() => byHand(folder, "add-worker", GROWN)));
      };
      return onCluster(SMALL, () => byHand(folder, "install", SMALL), goOn, [ADDED]);
    },
    far: () => onCluster(SMALL, () => installFromAfar(new Cli(folder), SMALL, ROUND_TRIP_MS)),
    ansible: () => onCluster(SMALL, () => byAnsible(folder, SMALL)),
  };
  const { ours, hand, far, ansible } = await alternate({ ours: runs, hand: runs, far: runs, ansible: fewer(1) }, sides);
  printTimes("Install 1 master + 2 workers", ours, "by hand", hand, 0.8);
  printTimes("Install 1 master + 2 workers", ours, "Ansible", ansible, 0.6);
  printTimes(`The same, with ${ROUND_TRIP_MS} ms to every host`, far, "no delay", ours, 1.25);
  printTimes("Add one worker", added.ours, "by hand", added.hand, 1.15);
  const [ready, whole] = [heals.map((heal) => heal.ready), heals.map((heal) => heal.whole)];
  printTimes("Heal a dead worker, until its spare is Ready", ready, "adding a worker", added.ours, 1.5);
  printTimes("The whole of that heal", whole, "adding a worker", added.ours);
  const waits = ours.map((sample) => sample.firstOutputSeconds);
  printLimit("An install's first output", waits, " s", 1);
}

export async function installImported({ fewer, folder }: BenchOptions): Promise<void> {
  const { ours, hand } = await alternate(fewer(2), {
    ours: () => onCluster(IMPORTED, () => installOurs(new Cli(folder), IMPORTED)),
    hand: () => onCluster(IMPORTED, () => byHand(folder, "install", IMPORTED)),
  });
  printTimes("Install 1 + 2 with the images imported first", ours, "by hand", hand, 0.9);
}

/** 3 masters and 2 workers. Each side upgrades the first of its clusters. */
export async function installHa({ fewer, upgrades, folder }: BenchOptions): Promise<void> {
  const [status, apply]: [Sample[], Sample[]] = [[], []];
  const upgraded = { ours: [] as Upgrade[], hand: [] as Upgrade[] };
  const upgrade = async (done: Upgrade[], work: () => Promise<Sample>): Promise<void> => {
    if (done.length >= upgrades) return;
    done.push(await underRequests(HA, work));
    await assertWorking({ ...HA, version: DEFAULT_VERSION });
  };
  const { ours, hand } = await alternate(Math.max(fewer(2), upgrades), {
    hand() {
      const next = { ...HA, version: DEFAULT_VERSION };
      const goOn = (): Promise<void> => upgrade(upgraded.hand, () => byHand(folder, "upgrade", next));
      return onCluster(HA, () => byHand(folder, "install", HA), goOn);
    },
    ours() {
      const cli = new Cli(folder);
      const goOn = async (): Promise<void> => {
        apply.push(await cli.run(["apply", "-i", inputsOf(cli)]));
        assert.match(apply.at(-1)!.stdout, /^No changes\.$/m);
        status.push(await cli.run(["status"]));
        if (upgraded.ours.length >= upgrades) return;
        await cli.run(["deployments", "update", "-i", "install_from=packages", "--yes"]);
        await upgrade(upgraded.ours, () => cli.run(["upgrade", "--to", DEFAULT_VERSION, "--yes"]));
      };
      return onCluster(HA, () => installOurs(cli, HA), goOn);
    },
  });
  printTimes("Install 3 masters + 2 workers", ours, "by hand", hand, 0.65);
  printTimes("`apply` with no change, on 5 nodes", apply, "their install", ours, 0.04);
  printTimes("`status` of 5 nodes", status, "their install", ours, 0.05);
  if (upgrades > 0) printUpgrades(upgraded.ours, upgraded.hand);
}

/** One install of each size: these are counts, not times. */
export async function counts({ folder }: BenchOptions): Promise<void> {
  const two = await countInstall(folder, SMALL);
  printLimit("SSH connections per host, 2 workers", [two.connections], "", 1);
  printLimit("Remote commands per worker, 2 workers", [two.commands], "", 12);
  const eight = await countInstall(folder, WIDE);
  printRatio("SSH connections per host, 8 workers", [eight.connections], "2 workers", [two.connections], 1);
  printRatio("Remote commands per worker, 8 workers", [eight.commands], "2 workers", [two.commands], FLAT);
  printRatio("Commands on the master per worker, 8 workers", [eight.load], "2 workers", [two.load], FLAT);
}

/** The connections of the worst host, the commands of the worst worker, and the master's commands per worker. */
async function countInstall(folder: string, topology: Topology) {
  const trace = join(folder, `trace-${topology.workers.length}`);
  let logins: number[] = [];
  const count = async (): Promise<void> => void (logins = await Promise.all(hostsOf(topology).map(loginsOn)));
  await onCluster(topology, () => installOurs(new Cli(folder, trace), topology), count);
  const commandsOn = (host: number): number => readFileSync(trace, "utf8").split(`\t${addressOf(host)}\t`).length - 1;
  return {
    connections: Math.max(...logins),
    commands: Math.max(...topology.workers.map(commandsOn)),
    load: commandsOn(topology.masters[0]) / topology.workers.length,
  };
}

/** As the machine's own sshd has logged them. It fails if there is none. */
async function loginsOn(host: number): Promise<number> {
  const script = "journalctl --sync; journalctl -o cat -t sshd -t sshd-session | grep -c '^Accepted publickey'";
  return Number(await onHost(host, script));
}
