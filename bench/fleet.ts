/** Preflight of many machines, beside Ansible's fact gathering. */
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { removeHost } from "../lab/hosts/lifecycle.js";
import { eachHost } from "../lab/lab.js";
import { labInputs } from "../lab/inputs.js";
import { addressOf, nameOf, SSH_KEY, SSH_USER } from "../lab/system/layout.js";
import { runPlaybook } from "./peers.js";
import { alternate, Cli, type Sample, type BenchOptions } from "./measure.js";
import { addSshdHost, loginsAt } from "./sshd-hosts.js";
import { printTimes } from "./table.js";

const BASTION = 100;
const EXIT_CHANGES = 2;

export async function preflight({ runs, fewer, hosts: count, folder }: BenchOptions): Promise<void> {
  const hosts = Array.from({ length: count }, (_, index) => BASTION + 1 + index);
  try {
    await eachHost([BASTION, ...hosts], addSshdHost);
    for (const bastion of [undefined, BASTION]) {
      const { ours, ansible } = await alternate(
        { ours: runs, ansible: fewer(1) },
        {
          ours: () => plan(folder, hosts, bastion),
          ansible: () => runPlaybook(folder, { playbook: "bench/peers/facts.yaml", groups: { fleet: hosts }, bastion }),
        },
      );
      const work = `Preflight of ${count} hosts, ${bastion ? "through one bastion" : "directly"}`;
      printTimes(work, ours, "Ansible's fact gathering", ansible, 0.12);
    }
  } finally {
    await eachHost([BASTION, ...hosts], removeHost);
  }
}

/** `plan` of a first install runs the whole preflight, and fails if any machine does. */
async function plan(folder: string, hosts: number[], bastion?: number): Promise<Sample> {
  const cli = new Cli(folder);
  const ssh = { user: SSH_USER, key_file: SSH_KEY, ...(bastion && { bastion: { address: addressOf(bastion) } }) };
  const inputs = join(folder, "inputs.json");
  writeFileSync(inputs, JSON.stringify({ ...labInputs({ masters: hosts.slice(0, 1), workers: hosts.slice(1) }), ssh }));
  const before = hosts.map(loginsAt);
  const sample = await cli.run(["plan", "blueprints/cluster.yaml", "-i", inputs], [EXIT_CHANGES]);
  hosts.forEach((host, index) => assert.ok(loginsAt(host) > before[index]!, `plan did not visit ${nameOf(host)}.`));
  return sample;
}
