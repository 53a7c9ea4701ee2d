/** Runs the machine's programs, never through a shell. */
import { spawn } from "node:child_process";
import { KubewrightError } from "../../plugin/errors.js";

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
