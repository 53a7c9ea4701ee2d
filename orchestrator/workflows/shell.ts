import { spawn } from "node:child_process";
import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { createInterface } from "node:readline";
import type { Context, Properties } from "../../plugin/context.js";

const KILL_AFTER_MS = 5000;

interface ProcessSettings {
  env?: Properties;
  args?: unknown[];
  cwd?: string;
  command_prefix?: string;
}

/** Runs a script on this machine as Cloudify's script plugin does: inputs are variables, and a failure is retried. */
export async function runShellScript(file: string, folder: string, ctx: Context): Promise<void> {
  const { script, script_path, process: given, ...inputs } = ctx.inputs;
  const settings = (given ?? {}) as ProcessSettings;
  const interpreter = settings.command_prefix || /^#!(.+)/.exec(await readFile(file, "utf8"))?.[1] || "/bin/sh";
  const [command = "", ...prefix] = interpreter.trim().split(/\s+/);
  const variables = Object.entries({ ...inputs, ...settings.env }).map(([name, value]) => [name, asText(value)]);
  ctx.signal.throwIfAborted();
  // In a process group of its own, so that a cancel reaches whatever the script started.
  const child = spawn(command, [...prefix, file, ...(settings.args ?? []).map(asText)], {
    cwd: settings.cwd ?? folder,
    env: { ...process.env, ...(Object.fromEntries(variables) as Record<string, string>) },
    stdio: ["ignore", "pipe", "pipe"],
    detached: true,
  });
  let lastError = "";
  createInterface(child.stdout).on("line", (line) => ctx.logger.info(line));
  createInterface(child.stderr).on("line", (line) => ctx.logger.warn((lastError = line)));

  let killer: NodeJS.Timeout | undefined;
  const signalGroup = (signal: NodeJS.Signals): void => {
    try {
      if (child.pid) process.kill(-child.pid, signal);
    } catch {
      // The group has ended already.
    }
  };
  const stop = (): void => {
    signalGroup("SIGTERM");
    killer = setTimeout(signalGroup, KILL_AFTER_MS, "SIGKILL");
  };
  ctx.signal.addEventListener("abort", stop);
  try {
    const status = await new Promise<number | string | null>((resolve, reject) => {
      child.on("error", reject).on("close", (code, signal) => resolve(code ?? signal));
      // A daemon that the script left running may hold the pipes open for good.
      child.on("exit", (code, signal) => setTimeout(resolve, 1000, code ?? signal).unref());
    });
    if (status !== 0) throw new Error(`${basename(file)} ended with ${status}${lastError ? `: ${lastError}` : "."}`);
  } finally {
    ctx.signal.removeEventListener("abort", stop);
    clearTimeout(killer);
  }
}

function asText(value: unknown): string {
  if (value === null || value === undefined) return "None";
  return typeof value === "string" ? value : JSON.stringify(value);
}
