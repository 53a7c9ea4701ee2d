/** Runs the machine's programs, never through a shell. */
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { KubewrightError, messageOf } from "../../plugin/errors.js";

export type Command = readonly [string, ...string[]];

export interface Outcome {
  status: number;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  input?: string;
  /** File descriptors to hand over, from 3 upwards. */
  descriptors?: number[];
  timeoutSeconds?: number;
}

/** `sudo` and CI runners may leave the sbin folders out of PATH. */
export const SEARCH_PATH = `${process.env.PATH ?? "/usr/bin:/bin"}:/usr/local/sbin:/usr/sbin:/sbin`;

/** Runs a command and says how it ended. */
export function attempt([program, ...words]: Command, options: RunOptions = {}): Promise<Outcome> {
  return new Promise((resolve, reject) => {
    const child = spawn(program, words, {
      env: { ...process.env, PATH: SEARCH_PATH, LC_ALL: "C" },
      stdio: ["pipe", "pipe", "pipe", ...(options.descriptors ?? [])],
      timeout: options.timeoutSeconds && options.timeoutSeconds * 1000,
      killSignal: "SIGKILL",
    });
    const output = { stdout: "", stderr: "" };
    child.stdout?.setEncoding("utf8").on("data", (text: string) => (output.stdout += text));
    child.stderr?.setEncoding("utf8").on("data", (text: string) => (output.stderr += text));
    // A program may end without reading its input.
    child.stdin?.on("error", () => undefined).end(options.input);
    child.on("error", reject);
    child.on("exit", () => {
      // After a time-out, the program's own children may still hold the pipes.
      if (!child.killed) return;
      output.stderr += `\nNo result after ${options.timeoutSeconds} s.`;
      child.stdout?.destroy();
      child.stderr?.destroy();
    });
    child.on("close", (status) => resolve({ status: status ?? 128, ...output }));
  });
}

/** Runs a command that must succeed, and returns its trimmed output. */
export async function run(command: Command, options?: RunOptions): Promise<string> {
  const { status, stdout, stderr } = await attempt(command, options);
  if (status === 0) return stdout.trim();
  throw commandFailed(command, status, `${stdout}\n${stderr}`);
}

export function commandFailed(command: Command, status: number, output: string): KubewrightError {
  const tail = output.trim().split("\n").slice(-25).join("\n");
  return new KubewrightError({
    code: "lab-command-failed",
    message: `\`${command.join(" ")}\` ended with status ${status}:\n${tail}`,
    advice: "Mend the cause and run the command again; `kubewright lab down` clears what is half made.",
  });
}

/** Each program that the lab runs, with the Debian package that holds it. */
const PACKAGES = {
  debootstrap: "debootstrap",
  runc: "runc",
  ip: "iproute2",
  nsenter: "util-linux",
  flock: "util-linux",
  ssh: "openssh-client",
  "ssh-keygen": "openssh-client",
  gpg: "gpg",
  "gpg-agent": "gpg-agent",
  "dpkg-deb": "dpkg",
  tar: "tar",
  gzip: "gzip",
};

export function hasProgram(name: string): boolean {
  return SEARCH_PATH.split(":").some((folder) => existsSync(join(folder, name)));
}

export function requireRoot(): void {
  if (process.platform !== "linux" || process.arch !== "x64") {
    throw new KubewrightError({
      code: "lab-unsupported-machine",
      message: `The lab needs Linux on x86-64, and this is ${process.platform} on ${process.arch}.`,
      advice: "Run it in a Linux virtual machine.",
    });
  }
  if (process.getuid?.() !== 0) {
    throw new KubewrightError({
      code: "lab-needs-root",
      message: "The lab needs root, to make namespaces and mounts.",
      advice: 'Run the command again with `sudo env "PATH=$PATH"` before it.',
    });
  }
  // Hosts must find their files readable whatever the caller's mask is.
  process.umask(0o022);
}

export function requirePrograms(): void {
  const missing = Object.entries(PACKAGES).filter(([program]) => !hasProgram(program));
  if (missing.length === 0) return;
  throw new KubewrightError({
    code: "lab-missing-programs",
    message: `The lab needs ${missing.map(([program]) => program).join(", ")}.`,
    advice: `On Debian or Ubuntu: apt-get install ${[...new Set(missing.map(([, name]) => name))].join(" ")}`,
  });
}

/** Tries `probe` until it stops throwing. */
export async function waitFor<T>(what: string, seconds: number, probe: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + seconds * 1000;
  for (let pause = 100; ; pause = Math.min(pause * 1.5, 1000)) {
    try {
      return await probe();
    } catch (error) {
      if (Date.now() > deadline) {
        const message = `Waited ${seconds} s for ${what}. The last attempt: ${messageOf(error)}`;
        throw new KubewrightError({ code: "lab-timeout", message }, { cause: error });
      }
    }
    await sleep(pause);
  }
}
