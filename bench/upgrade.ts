/** Runs an upgrade while a worker sends requests to the API and to an application. */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { BUSYBOX_IMAGE } from "../lab/content/images.js";
import { kubectlOn, onHost } from "../lab/hosts/shell.js";
import { runc } from "../lab/system/containers.js";
import { nameOf } from "../lab/system/layout.js";
import { run, waitFor } from "../lab/system/programs.js";
import { withTemporaryFolder } from "../plugin/home.js";
import type { Topology } from "./machines.js";
import type { Timing } from "./measure.js";
import { endpointOf } from "./peers.js";
import type { Tallies, Targets } from "./requests.js";
import { printLimit, printTimes } from "./table.js";

export type Upgrade = Timing & { tallies: Tallies };

const labels = { app: "web" };
const metadata = { name: "web", namespace: "default" };
/** It goes on serving for a while after SIGTERM, as a pod must, since nodes learn of its end only then. */
const serve = "trap 'sleep 5; exit' TERM; echo ok >/tmp/index.html; httpd -f -p 8080 -h /tmp & wait";
const container = {
  name: "web",
  image: BUSYBOX_IMAGE,
  command: ["sh", "-c", serve],
  readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 },
};
const selector = { matchLabels: labels };
const template = { metadata: { labels }, spec: { containers: [container] } };
const APPLICATION = [
  { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas: 2, selector, template } },
  { apiVersion: "v1", kind: "Service", metadata, spec: { selector: labels, ports: [{ port: 80, targetPort: 8080 }] } },
  { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: { minAvailable: 1, selector } },
];

async function deploy(topology: Topology, client: number): Promise<Targets> {
  const kubectl = (words: string, input?: string) => kubectlOn(topology.masters[0], words.split(" "), input);
  await kubectl("apply -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items: APPLICATION }));
  await kubectl("rollout status deployment/web --timeout=300s");
  const addressOf = (service: string) => kubectl(`get service ${service} -o jsonpath={.spec.clusterIP}`);
  const application = `http://${await addressOf("web")}/`;
  await waitFor("the application to answer", 60, () => onHost(client, `curl -fsS --max-time 2 ${application}`));
  const pem = async (path: string) =>
    Buffer.from(await kubectl(`config view --raw -o jsonpath={.${path}-data}`), "base64").toString();
  return {
    endpoint: `https://${endpointOf(topology)}`,
    apiService: `https://${await addressOf("kubernetes")}`,
    application,
    credentials: {
      ca: await pem("clusters[0].cluster.certificate-authority"),
      cert: await pem("users[0].user.client-certificate"),
      key: await pem("users[0].user.client-key"),
    },
  };
}

/** The client is no pod, so that no drain ends it. It shares a worker's network, where Services answer. */
export async function underRequests(topology: Topology, upgrade: () => Promise<Timing>): Promise<Upgrade> {
  const worker = topology.workers[0]!;
  const targets = await deploy(topology, worker);
  const { pid } = JSON.parse(await run(runc("state", nameOf(worker)))) as { pid: number };
  return withTemporaryFolder(async (folder) => {
    const file = join(folder, "targets.json");
    writeFileSync(file, JSON.stringify(targets), { mode: 0o600 });
    const words = [`--net=/proc/${pid}/ns/net`, "--", process.execPath, "--import", "tsx", "bench/requests.ts", file];
    const client = spawn("nsenter", words, { stdio: ["pipe", "pipe", "inherit"] });
    const output = createInterface(client.stdout)[Symbol.asyncIterator]();
    assert.equal((await output.next()).value, "started");
    const { seconds } = await upgrade().finally(() => client.stdin.end());
    const tallies = JSON.parse((await output.next()).value as string) as Tallies;
    console.error(`  upgrade: ${seconds.toFixed(2)} s`);
    for (const [name, { sent, slowestSeconds, failures }] of Object.entries(tallies)) {
      const summary = `${failures.length} of ${sent} failed, and the slowest answer took ${slowestSeconds.toFixed(1)} s`;
      console.error(`    ${[`${name}: ${summary}`, ...failures.slice(0, 5)].join("; ")}`);
    }
    return { seconds, tallies };
  });
}

const TARGETS: [keyof Tallies, string][] = [
  ["endpoint", "the API's endpoint"],
  ["apiService", "the API's Service"],
  ["application", "a Service with two replicas"],
];

export function printUpgrades(ours: Upgrade[], hand: Upgrade[]): void {
  printTimes("Upgrade 3 masters + 2 workers", ours, "by hand", hand, 0.8);
  for (const [key, name] of TARGETS) {
    const failed = (runs: Upgrade[]): number => runs.flatMap(({ tallies }) => tallies[key].failures).length;
    const sent = (runs: Upgrade[]): number => runs.reduce((sum, { tallies }) => sum + tallies[key].sent, 0);
    const beside = `by hand: ${failed(hand)} of ${sent(hand)}`;
    printLimit(`Failed requests meanwhile, of ${sent(ours)} to ${name}`, [failed(ours)], "", 0, beside, ours.length);
  }
}
