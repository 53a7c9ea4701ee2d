/** Runs the built CLI as a user would. */
import { type ChildProcess, spawn } from "node:child_process";
import { cliCommand } from "../../../lab/system/layout.js";
import { packageRoot } from "../../../plugin/home.js";

export interface CliResult {
  /** Null if a signal ended it. */
  status: number | null;
  stdout: string;
  stderr: string;
  /** Both streams, in the order of arrival. */
  output: string;
}

export interface RunningCli {
  child: ChildProcess;
  done: Promise<CliResult>;
  output(): string;
  /** Resolves once the output matches, and fails if the process ends first. */
  waitFor(pattern: RegExp): Promise<RegExpMatchArray>;
}

export interface CliOptions {
  env?: NodeJS.ProcessEnv;
  input?: string;
}

export function spawnCli(words: string[], { env, input }: CliOptions = {}): RunningCli {
  const [node, program] = cliCommand();
  const child = spawn(node, [program, ...words], {
    cwd: packageRoot(),
    env: { ...process.env, NO_COLOR: "1", ...env },
  });
  child.stdin.on("error", () => undefined).end(input);
  if (process.env.LAB_VERBOSE) console.error(`$ kubewright ${words.join(" ")}`);

  const seen = { stdout: "", stderr: "", output: "" };
  const watchers = new Set<() => void>();
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text: string) => {
      seen[stream] += text;
      seen.output += text;
      if (process.env.LAB_VERBOSE) process.stderr.write(text);
      for (const watcher of watchers) watcher();
    });
  }
  const done = new Promise<CliResult>((resolve, reject) => {
    child.on("error", reject).on("close", (status) => resolve({ status, ...seen }));
  });

  const waitFor = (pattern: RegExp): Promise<RegExpMatchArray> =>
    new Promise((resolve, reject) => {
      const watcher = (): void => {
        const match = seen.output.match(pattern);
        if (!match) return;
        watchers.delete(watcher);
        resolve(match);
      };
      watchers.add(watcher);
      watcher();
      done.then(() => reject(new Error(`kubewright ended without printing ${pattern}:\n${seen.output}`)), reject);
    });
  return { child, done, waitFor, output: () => seen.output };
}

export function expectSuccess(words: string[], result: CliResult): CliResult {
  if (result.status === 0) return result;
  throw new Error(`kubewright ${words.join(" ")} ended with status ${result.status}:\n${result.output}`);
}
