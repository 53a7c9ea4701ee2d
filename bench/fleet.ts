/** Preflight of many machines, beside Ansible's fact gathering. */
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { createContainer, runc } from "../lab/system/containers.js";
import { containerOf, powerButtonOf } from "../lab/hosts/boot.js";
import { createDisk } from "../lab/hosts/disk.js";
import { removeHost } from "../lab/hosts/lifecycle.js";
import { labInputs } from "../lab/inputs.js";
import { addressOf, folderOf, nameOf, SSH_KEY, SSH_USER } from "../lab/system/layout.js";
import { addInterface, setConnected } from "../lab/system/network.js";
import { run, waitFor } from "../lab/system/programs.js";
import { allFinished } from "../plugin/async/wait.js";
import { runPlaybook } from "./peers.js";
import { alternate, Cli, type Sample, type BenchOptions } from "./measure.js";
import { printTimes } from "./table.js";

const BASTION = 100;
const EXIT_CHANGES = 2;
const SSHD_CAPABILITIES = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER KILL NET_BIND_SERVICE SETGID SETUID SYS_CHROOT";

export async function preflight({ runs, hosts: count, folder }: BenchOptions): Promise<void> {
  const hosts = Array.from({ length: count }, (_, index) => BASTION + 1 + index);
  const limit = pLimit(4);
  const onEach = (work: (host: number) => Promise<void>) =>
    allFinished([BASTION, ...hosts].map((host) => limit(work, host)));
  try {
    await onEach(addSshdHost);
    for (const bastion of [undefined, BASTION]) {
      const { ours, ansible } = await alternate(runs, {
        ours: () => plan(folder, hosts, bastion),
        ansible: () => runPlaybook(folder, { playbook: "bench/peers/facts.yaml", groups: { fleet: hosts }, bastion }),
      });
      const work = `Preflight of ${count} hosts, ${bastion ? "through one bastion" : "directly"}`;
      printTimes(work, ours, "Ansible's fact gathering", ansible, 0.15);
    }
  } finally {
    await onEach(removeHost);
  }
}

/** `plan` of a first install runs the whole preflight, and fails if any machine does. */
async function plan(folder: string, hosts: number[], bastion?: number): Promise<Sample> {
  const cli = new Cli(folder);
  const ssh = { user: SSH_USER, key_file: SSH_KEY, ...(bastion && { bastion: { address: addressOf(bastion) } }) };
  const inputs = join(folder, "inputs.json");
  writeFileSync(inputs, JSON.stringify({ ...labInputs({ masters: hosts.slice(0, 1), workers: hosts.slice(1) }), ssh }));
  const before = hosts.map(logins);
  const sample = await cli.run(["plan", "blueprints/cluster.yaml", "-i", inputs], [EXIT_CHANGES]);
  hosts.forEach((host, index) => assert.ok(logins(host) > before[index]!, `plan did not visit ${nameOf(host)}.`));
  return sample;
}

function sshdLog(host: number): string {
  return readFileSync(join(folderOf(host), "console.log"), "utf8");
}

function logins(host: number): number {
  return sshdLog(host).split("Accepted publickey").length - 1;
}

/** A lab host that runs sshd in place of systemd, so that a hundred fit. Preflight looks for systemd's folder. */
async function addSshdHost(host: number): Promise<void> {
  await removeHost(host);
  await createDisk(host);
  const whole = containerOf(host);
  const pid = await createContainer({
    ...whole,
    command: ["/bin/sh", "-ec", "mkdir -p /run/sshd /run/systemd/system; exec catatonit -- /usr/sbin/sshd -D -e"],
    capabilities: SSHD_CAPABILITIES.split(" "),
    mounts: whole.mounts.filter(({ source }) => source !== powerButtonOf(host)),
    linux: {},
  });
  await addInterface(host, pid);
  await setConnected(host, true);
  await run(runc("start", nameOf(host)));
  await waitFor(`sshd on ${nameOf(host)}`, 60, () => Promise.resolve(assert.match(sshdLog(host), /Server listening/)));
}
