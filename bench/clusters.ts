/** The groups that build real clusters. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import assert from "node:assert/strict";
import { labInputs } from "../lab/inputs.js";
import { alternate, Cli, type Sample, type BenchOptions } from "./measure.js";
import { byAnsible, byHand, endpointOf, type Topology } from "./peers.js";
import { printLimit, printRatio, printTimes } from "./table.js";
import { repositoryOf } from "../lab/content/packages.js";
import { addHost, removeHost } from "../lab/hosts/lifecycle.js";
import { kubectlOn, onHost } from "../lab/hosts/shell.js";
import { DEFAULT_VERSION, folderOf, nameOf, REPOSITORY_URL } from "../lab/system/layout.js";
import { run } from "../lab/system/programs.js";
import { allFinished } from "../plugin/async/wait.js";

const SMALL: Topology = { masters: [101], workers: [102, 103] };
const SPARE = 104;
const HA: Topology = { masters: [101, 102, 103], workers: [104, 105] };
const WIDE: Topology = { masters: [101], workers: [102, 103, 104, 105, 106, 107, 108, 109] };
/** How much a count may grow from 2 to 8 workers and still be called flat. Waiting makes it vary a little. */
const FLAT = 1.1;

const hostsOf = ({ masters, workers }: Topology): number[] => [...masters, ...workers];

/** 1 master and 2 workers three ways. kubewright and the script each add a worker to the cluster that they built. */
export async function install({ runs, folder }: BenchOptions): Promise<void> {
  const grown = { ...SMALL, workers: [...SMALL.workers, SPARE] };
  const added = { ours: [] as Sample[], hand: [] as Sample[] };
  const addWorker = async (samples: Sample[], add: () => Promise<Sample>): Promise<void> => {
    await freshMachines([SPARE]);
    samples.push(await add());
    await assertWorking(SMALL.masters[0], hostsOf(grown));
  };
  const { ours, hand, ansible } = await alternate(runs, {
    ours() {
      const cli = new Cli(folder);
      const scale = () => addWorker(added.ours, () => cli.run(["scale", "workers", "+1"]));
      return onCluster(SMALL, () => installOurs(cli, SMALL, [SPARE]), scale);
    },
    hand() {
      const scale = () => addWorker(added.hand, () => byHand(folder, "add-worker", grown));
      return onCluster(SMALL, () => byHand(folder, "install", SMALL), scale);
    },
    ansible: () => onCluster(SMALL, () => byAnsible(folder, SMALL)),
  });
  printTimes("Install 1 master + 2 workers", ours, "by hand", hand, 0.85);
  printTimes("Install 1 master + 2 workers", ours, "Ansible", ansible, 0.6);
  printTimes("Add one worker", added.ours, "by hand", added.hand, 1.15);
  const waits = ours.map((sample) => sample.firstOutputSeconds);
  printLimit("An install's first output", waits, " s", 1);
}

export async function installHa({ runs, folder }: BenchOptions): Promise<void> {
  const [status, update]: [Sample[], Sample[]] = [[], []];
  const { ours, hand } = await alternate(runs, {
    ours() {
      const cli = new Cli(folder);
      const inspect = async (): Promise<void> => {
        status.push(await cli.run(["status"]));
        update.push(await cli.run(["deployments", "update", "-i", inputsOf(cli)]));
      };
      return onCluster(HA, () => installOurs(cli, HA), inspect);
    },
    hand: () => onCluster(HA, () => byHand(folder, "install", HA)),
  });
  printTimes("Install 3 masters + 2 workers", ours, "by hand", hand, 0.9);
  printTimes("`status` of 5 nodes", status, "their install", ours, 0.05);
  printTimes("An update of 5 nodes with no change", update, "their install", ours, 0.05);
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
async function countInstall(folder: string, topology: Topology): Promise<Traffic & { load: number }> {
  let all: Traffic[] = [];
  const count = async (): Promise<void> => void (all = await Promise.all(hostsOf(topology).map(trafficOf)));
  await onCluster(topology, () => installOurs(new Cli(folder), topology), count);
  const [master, ...workers] = all;
  return {
    connections: Math.max(...all.map((host) => host.connections)),
    commands: Math.max(...workers.map((host) => host.commands)),
    load: master!.commands / workers.length,
  };
}

/** Only `build` is timed. */
async function onCluster(topology: Topology, build: () => Promise<Sample>, use?: () => Promise<void>): Promise<Sample> {
  try {
    await freshMachines(hostsOf(topology));
    const sample = await build();
    await assertWorking(topology.masters[0], hostsOf(topology));
    await use?.();
    return sample;
  } finally {
    await removeMachines([...new Set([...hostsOf(topology), SPARE])]);
  }
}

function inputsOf(cli: Cli): string {
  return join(cli.home, "inputs.json");
}

function installOurs(cli: Cli, topology: Topology, spareWorkers: number[] = []): Promise<Sample> {
  const endpoint = topology.masters.length > 1 && { control_plane_endpoint: endpointOf(topology) };
  const inputs = { ...labInputs({ ...topology, spareWorkers }), install_from: "preinstalled", ...endpoint };
  writeFileSync(inputsOf(cli), JSON.stringify(inputs));
  return cli.run(["install", "blueprints/cluster.yaml", "-d", "bench", "-i", inputsOf(cli)]);
}

const PACKAGES = ["kubeadm", "kubelet", "kubectl"].map((name) => `${name}=${DEFAULT_VERSION}-1.1`).join(" ");
const INSTALL = `
curl -fsS ${REPOSITORY_URL}/${repositoryOf(DEFAULT_VERSION)}/Release.key >/usr/share/keyrings/kubernetes.asc
echo 'deb [signed-by=/usr/share/keyrings/kubernetes.asc] ${REPOSITORY_URL}/${repositoryOf(DEFAULT_VERSION)}/ /' >/etc/apt/sources.list
apt-get update -qq
apt-get install -y -qq ${PACKAGES}`;

async function removeMachines(hosts: number[]): Promise<void> {
  await Promise.all(hosts.map(removeHost));
}

/** New machines with Kubernetes' packages, an unconfigured containerd and no images. */
async function freshMachines(hosts: number[]): Promise<void> {
  await removeMachines(hosts);
  await allFinished(hosts.map((host) => addHost(host).then(() => onHost(host, INSTALL))));
  // Otherwise the first fsync of the measured run would wait for all of these writes.
  await run(["sync", "--file-system", ...hosts.map(folderOf)]);
}

/** It checks once and does not wait, so a tool that returns before the cluster works fails the benchmark. */
async function assertWorking(master: number, hosts: number[]): Promise<void> {
  const ready = '{range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}';
  const nodes = await kubectlOn(master, ["get", "nodes", "-o", `jsonpath=${ready}`]);
  assert.equal(nodes, hosts.map((host) => `${nameOf(host)}=True`).join(" "));
  const available = "jsonpath={.status.availableReplicas}";
  const dns = await kubectlOn(master, ["-n", "kube-system", "get", "deployment", "coredns", "-o", available]);
  assert.ok(Number(dns) >= 1, "CoreDNS is not available.");
}

export interface Traffic {
  connections: number;
  commands: number;
}

/** As the machine's own sshd and sudo have logged it. Each remote command is one call of sudo. */
async function trafficOf(host: number): Promise<Traffic> {
  const journal = await onHost(host, "journalctl --sync; journalctl -o cat -t sshd -t sshd-session -t sudo");
  const count = (pattern: RegExp): number => journal.match(pattern)?.length ?? 0;
  const traffic = { connections: count(/^Accepted publickey/gm), commands: count(/; COMMAND=/g) };
  assert.ok(traffic.connections > 0 && traffic.commands > 0, `The journal of ${nameOf(host)} shows no login.`);
  return traffic;
}
