/** How the work on a cluster grows with its workers. They are stand-ins behind one bastion, and the master is real. */
import assert from "node:assert/strict";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { removeHost } from "../lab/hosts/lifecycle.js";
import { kubectlOn } from "../lab/hosts/shell.js";
import { labInputs } from "../lab/inputs.js";
import { addressOf, SSH_KEY, SSH_USER } from "../lab/system/layout.js";
import { Database } from "../orchestrator/store/database.js";
import { POOL_LABEL } from "../plugin/kubernetes/labels.js";
import { Kubelets } from "./kubelets.js";
import { freshMachines } from "./machines.js";
import { type BenchOptions, Cli, type Sample } from "./measure.js";
import {
  addSshdHost,
  addStandIns,
  KUBELETS_FIFO,
  loginsAt,
  removeStandIns,
  SERVICE_CIDR,
  standInAddress,
  standInHosts,
} from "./sshd-hosts.js";
import { printLimit, printRatio } from "./table.js";

const [BASTION, MASTER] = [100, 101];
const BATCH_SIZE = 15;
/** How much more than in proportion a cost may grow. */
const SLACK = 1.1;
const MOST_MEGABYTES = 500;

interface Cost extends Sample {
  /** Both for each worker. */
  masterCommands: number;
  recordBytes: number;
  bastionLogins: number;
}

export async function scale({ workers: [few, many], folder }: BenchOptions): Promise<void> {
  const [small, large] = [await operate(folder, few), await operate(folder, many)];
  const growth = Number(((SLACK * many) / few).toPrecision(3));
  for (const [work, cost] of large) {
    const row = (what: string, key: keyof Omit<Cost, "stdout" | "stderr">, most: number, unit = ""): void =>
      printRatio(
        `${work}, ${many} stand-in workers: ${what}`,
        [cost[key]],
        `${few}`,
        [small.get(work)![key]],
        most,
        unit,
      );
    row("time", "seconds", growth, " s");
    row("peak memory", "peakMegabytes", growth, " MB");
    row("commands on the master per worker", "masterCommands", SLACK);
    if (cost.recordBytes > 0) row("bytes written to the record per worker", "recordBytes", SLACK);
  }
  const all = [...small.values(), ...large.values()];
  const most = (of: (cost: Cost) => number): number[] => [Math.max(...all.map(of))];
  const warnings = ({ stdout, stderr }: Cost): number => (stdout + stderr).match(/\bwarning: /gi)?.length ?? 0;
  printLimit(
    "The highest peak memory of these",
    most((cost) => cost.peakMegabytes),
    " MB",
    MOST_MEGABYTES,
  );
  printLimit(
    "Logins at the bastion in any of these",
    most((cost) => cost.bastionLogins),
    "",
    1,
  );
  printLimit("Warnings in any of these; every tenth worker has `MaxSessions 1`", most(warnings), "", 0);
}

async function operate(folder: string, count: number): Promise<Map<string, Cost>> {
  const hosts = standInHosts(count);
  let kubelets: Kubelets | undefined;
  try {
    // The lab turns off the penalties that OpenSSH has by default.
    await addSshdHost(BASTION, ["PerSourcePenalties=yes"]);
    await freshMachines([MASTER]);
    await addStandIns(hosts);
    const { starts } = (kubelets = new Kubelets(KUBELETS_FIFO, MASTER));
    const assertStarted = (times: number): void => assert.deepEqual([...starts.values()], Array(count).fill(times));
    const meter = new Meter(folder, count);
    const file = join(folder, "inputs.json");

    writeFileSync(file, JSON.stringify(inputsFor(hosts)));
    await meter.run("Install", ["install", "blueprints/cluster.yaml", "-d", "bench", "-i", file]);
    const labelled = await kubectlOn(MASTER, ["get", "nodes", "-l", `${POOL_LABEL}=workers`, "-o", "name"]);
    assert.equal(labelled.split("\n").length, count);
    await meter.run("`status`", ["status"]);
    const applied = await meter.run("`apply` with no change", ["apply", "-d", "bench", "-i", file]);
    assert.match(applied.stdout, /^No changes\.$/m);
    assertStarted(1);

    writeFileSync(file, JSON.stringify({ ...inputsFor(hosts), worker_kubelet_args: { "max-pods": "100" } }));
    await meter.run("Rolling update", ["deployments", "update", "-i", file]);
    assertStarted(2);
    return meter.costs;
  } finally {
    await kubelets?.stop();
    await Promise.all([BASTION, MASTER].map(removeHost));
    await removeStandIns();
  }
}

function inputsFor(hosts: number[]): object {
  return {
    ...labInputs({ masters: [MASTER] }),
    worker_hosts: hosts.map(standInAddress),
    worker_count: hosts.length,
    ssh: { user: SSH_USER, key_file: SSH_KEY, bastion: addressOf(BASTION) },
    install_from: "preinstalled",
    // A /16 has ranges for 256 nodes.
    pod_cidr: "10.32.0.0/12",
    service_cidr: SERVICE_CIDR,
    batch_size: BATCH_SIZE,
  };
}

/** Runs the CLI, and counts from outside: commands by its trace, and bytes by triggers in its database. */
class Meter {
  readonly costs = new Map<string, Cost>();
  readonly #cli: Cli;
  readonly #trace: string;

  constructor(
    folder: string,
    private readonly workers: number,
  ) {
    this.#trace = join(folder, "trace");
    this.#cli = new Cli(folder, this.#trace);
    const trigger = (event: string, table: string, column: string): string =>
      `CREATE TRIGGER ${event}_${table} AFTER ${event} ON ${table} WHEN NEW.id GLOB 'cluster_*'
        BEGIN UPDATE written SET bytes = bytes + octet_length(NEW.${column}); END`;
    this.#withDatabase((db) => {
      const statements = [
        "CREATE TABLE written AS SELECT 0 AS bytes",
        trigger("INSERT", "instances", "doc"),
        trigger("UPDATE", "instances", "doc"),
        trigger("INSERT", "edits", "edits"),
      ];
      for (const statement of statements) db.sql(statement).run();
    });
  }

  async run(work: string, words: string[]): Promise<Sample> {
    writeFileSync(this.#trace, "");
    const [bytes, logins] = [this.#written(), loginsAt(BASTION)];
    const sample = await this.#cli.run(words);
    const trace = readFileSync(this.#trace, "utf8");
    if (process.env.KUBEWRIGHT_TRACE) appendFileSync(process.env.KUBEWRIGHT_TRACE, trace);
    const onMaster = trace.split(`\t${addressOf(MASTER)}\t`).length - 1;
    assert.ok(onMaster > 0, "The trace shows no command on the master.");
    const cost = {
      ...sample,
      masterCommands: onMaster / this.workers,
      recordBytes: (this.#written() - bytes) / this.workers,
      bastionLogins: loginsAt(BASTION) - logins,
    };
    this.costs.set(work, cost);
    const size = `${Math.round(cost.peakMegabytes)} MB, ${onMaster} commands on the master`;
    const written = `${Math.round(cost.recordBytes)} bytes per worker`;
    console.error(`  ${work}, ${this.workers} workers: ${cost.seconds.toFixed(1)} s, ${size}, ${written}`);
    return sample;
  }

  #written(): number {
    return this.#withDatabase((db) => db.sql<{ bytes: number }>("SELECT bytes FROM written").get()!.bytes);
  }

  #withDatabase<T>(use: (db: Database) => T): T {
    const db = new Database(this.#cli.home);
    try {
      return use(db);
    } finally {
      db.close();
    }
  }
}
