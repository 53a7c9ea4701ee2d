/** Runs Ansible tuned for speed: pipelining, 25 forks and shared connections. */
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { addressOf, nameOf, SSH_KEY, SSH_USER } from "../lab/system/layout.js";
import { pythonTool, type Sample, timed } from "./measure.js";

/**
 * Options of OpenSSH that keep one connection to each host, and record new host keys in `directory`. A connection
 * outlives its run by a few seconds, but no later run can find it.
 */
export function sshConfig(directory: string, bastion?: number): string {
  const lines = [
    ...(bastion === undefined ? [] : [`Host * !${addressOf(bastion)}`, `ProxyJump ${addressOf(bastion)}`]),
    "Host *",
    `User ${SSH_USER}`,
    `IdentityFile ${SSH_KEY}`,
    "BatchMode yes",
    "LogLevel ERROR",
    "StrictHostKeyChecking accept-new",
    `UserKnownHostsFile ${directory}/known_hosts`,
    "ControlMaster auto",
    `ControlPath ${directory}/%h`,
    "ControlPersist 60",
  ];
  writeFileSync(join(directory, "ssh_config"), `${lines.join("\n")}\n`);
  return join(directory, "ssh_config");
}

export interface Play {
  playbook: string;
  groups: Record<string, number[]>;
  variables?: Record<string, string>;
  bastion?: number;
}

export async function runPlaybook(folder: string, { playbook, groups, variables, bastion }: Play): Promise<Sample> {
  const directory = mkdtempSync(join(folder, "a-"));
  const config = sshConfig(directory, bastion);
  const inventory = Object.entries(groups).flatMap(([group, hosts]) => [
    `[${group}]`,
    ...hosts.map((host) => `${nameOf(host)} ansible_host=${addressOf(host)}`),
  ]);
  writeFileSync(join(directory, "inventory"), `${inventory.join("\n")}\n`);
  // Opened before the timing starts, or the forks would race for it and overrun the bastion's MaxStartups.
  if (bastion !== undefined) await timed(["ssh", "-F", config, addressOf(bastion), "true"]);
  const program = join(pythonTool("ansible"), "ansible-playbook");
  return timed([program, "-i", join(directory, "inventory"), "-e", JSON.stringify(variables ?? {}), playbook], {
    LC_ALL: "C.UTF-8",
    ANSIBLE_HOME: directory,
    ANSIBLE_FORKS: "25",
    ANSIBLE_PIPELINING: "true",
    ANSIBLE_PYTHON_INTERPRETER: "/usr/bin/python3",
    ANSIBLE_SSH_ARGS: `-F ${config}`,
    ANSIBLE_TIMEOUT: "120",
  });
}
