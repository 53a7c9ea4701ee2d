/** Takes the place of every script. The guard and all that stops or deletes are real; the rest keep only the record. */
import { setTimeout as sleep } from "node:timers/promises";
import { planClaims } from "../../../plugin/lifecycle/assign.js";
import { removeAbandoned } from "../../../plugin/lifecycle/abandoned.js";
import { type Cluster, clusterOf, note, clusterNodeOf } from "../../../plugin/cluster/cluster.js";
import { withLock } from "../../../plugin/kubernetes/lock.js";
import type { Member } from "../../../plugin/cluster/record.js";
import { claimSecrets, writeSecret } from "../../../plugin/secrets/cluster-secrets.js";
import { inTurn } from "../../../plugin/cluster/turns.js";
import type { Context, Operation } from "../../../plugin/context.js";
import { KubewrightError, Retry } from "../../../plugin/errors.js";
import { sh } from "../../../plugin/ssh/shell.js";
import removeCluster from "../../../scripts/cluster/delete.js";
import guard from "../../../scripts/guard.js";
import removeHost from "../../../scripts/host/delete.js";
import removeNode from "../../../scripts/node/delete.js";
import stop from "../../../scripts/node/stop.js";
import { fileOf, readIfThere, trace } from "./machines.js";

async function claim(cluster: Cluster): Promise<void> {
  const members = planClaims(cluster).map(({ hostId, pool, machine: { address } }) => [
    hostId,
    { address, nodeAddress: address, name: `node-${address}`, pool: pool.name, role: pool.role, gpus: 0 } as Member,
  ]);
  await cluster.change((record) => Object.assign(record.machines, Object.fromEntries(members)));
}

const onMachine =
  (step: string, facts: Partial<Member> = {}): Operation =>
  async (ctx) => {
    const node = await clusterNodeOf(ctx);
    await withLock(node.cluster, () => node.host.run(step, sh`:`));
    await note(node, facts);
  };

const OPERATIONS: Record<string, Operation> = {
  guard,
  "node/stop": stop,
  "node/delete": removeNode,
  "host/delete": removeHost,
  "cluster/delete": removeCluster,
  async "cluster/create"(ctx) {
    const cluster = await clusterOf(ctx);
    await claimSecrets(cluster);
    await claim(cluster);
  },
  async "host/create"(ctx) {
    const cluster = await clusterOf(ctx);
    if (cluster.node(ctx.instance.id)) return;
    await removeAbandoned(cluster);
    await withLock(cluster, () => inTurn(cluster, "claim", () => claim(cluster)));
  },
  async "master/configure"(ctx) {
    const node = await clusterNodeOf(ctx);
    const { cluster, member } = node;
    if (!cluster.record.initialised && member.address !== "192.0.2.1") throw new Retry("Waiting for 192.0.2.1", 1);
    for (const name of ["kubeconfig", "bootstrap_token", "kubernetes_master_ip"] as const)
      await writeSecret(cluster, name, `the ${name}`);
    await note(node, { joined: true });
    await cluster.change((record) => void (record.initialised = true));
  },
  "worker/configure": onMachine("join", { joined: true }),
  "worker/start": onMachine("start", { maintenance: undefined }),
  "update/worker": onMachine("update"),
  "cluster/check_drift": async (ctx) => void (await clusterOf(ctx)),
  // It does not read the Cluster's settings, so only the bridge can keep it from an update that was refused.
  "worker/check_drift": async ({ node }) => {
    const { tier } = node.properties.labels as { tier?: string };
    return tier && { changes: ["label it"], losses: tier === "lossy" ? ["A volume is deleted."] : [] };
  },
  "upgrade/cluster": async ({ inputs }) => trace(inputs.plan ? `plan ${String(inputs.version)}` : "upgrade"),
};

/** Each line of the file `faults` is `FAULT SCRIPT [ADDRESS]`. */
async function strike(ctx: Context, name: string): Promise<void> {
  for (const [fault, script, address] of readIfThere(fileOf("faults"))
    .split("\n")
    .map((line) => line.split(" "))) {
    if (script !== name || (address && address !== (await clusterNodeOf(ctx)).member.address)) continue;
    if (fault === "kill") process.exit(137);
    if (fault === "fail")
      throw new KubewrightError({ code: "injected", message: `${name} broke.`, advice: "Run `kubewright heal`." });
    trace("hanging");
    await sleep(600_000, undefined, { signal: ctx.signal });
  }
}

export default async function run(ctx: Context): Promise<unknown> {
  const name = String(ctx.inputs.script).replace(/^scripts\/|\.ts$/g, "");
  await strike(ctx, name);
  return OPERATIONS[name]?.(ctx);
}
