/** Times whole processes, from outside. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { cliCommand } from "../lab/system/layout.js";
import type { Command } from "../lab/system/programs.js";

export interface BenchOptions {
  runs: number;
  /** The runs of a row that takes long: this many, unless `--runs` is given. */
  fewer: (runs: number) => number;
  upgrades: number;
  hosts: number;
  /** The two sizes that the scale group compares. */
  workers: [number, number];
  /** Deleted when the group ends. */
  folder: string;
}

export interface Timing {
  seconds: number;
}

export interface Sample extends Timing {
  firstOutputSeconds: number;
  /** Of the process itself, without its children. */
  peakMegabytes: number;
  stdout: string;
  stderr: string;
}

export type Tool = "cfy" | "ansible";

const TIMEOUT_MS = 30 * 60_000;

/** Makes the tool's Python environment unless it is up to date, and returns the folder of its programs. */
export function pythonTool(tool: Tool): string {
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
  const words = tool === "ansible" ? ["bench/peers/requirements.txt"] : [];
  const venv = tool === "ansible" ? { KUBEWRIGHT_VENV: join(cache, "kubewright/ansible-venv") } : {};
  const path = execFileSync("sh", ["tools/venv.sh", ...words], { encoding: "utf8", env: { ...process.env, ...venv } });
  return join(path.trim(), "bin");
}

/** Runs a command that must succeed, or end with one of the `statuses`. */
export async function timed(command: Command, env: NodeJS.ProcessEnv = {}, statuses = [0]): Promise<Sample> {
  const started = performance.now();
  const elapsed = (): number => (performance.now() - started) / 1000;
  const child = spawn(command[0], command.slice(1), {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "pipe"],
    timeout: TIMEOUT_MS,
  });
  const sample: Sample = { seconds: 0, firstOutputSeconds: Infinity, peakMegabytes: 0, stdout: "", stderr: "" };
  const output: string[] = [];
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text: string) => {
      sample.firstOutputSeconds = Math.min(sample.firstOutputSeconds, elapsed());
      sample[stream === child.stdout ? "stdout" : "stderr"] += text;
      output.push(text);
    });
  }
  const watch = setInterval(() => (sample.peakMegabytes = highWaterMark(child.pid) ?? sample.peakMegabytes), 50);
  const [status] = (await once(child, "close").finally(() => clearInterval(watch))) as [number | null];
  if (status !== null && statuses.includes(status)) return { ...sample, seconds: elapsed() };
  throw new Error(`${command.join(" ")} ended with status ${status}:\n${output.join("").slice(-4000)}`);
}

function highWaterMark(pid: number | undefined): number | undefined {
  try {
    const kibibytes = /^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
    return kibibytes === undefined ? undefined : (Number(kibibytes) * 1024) / 1e6;
  } catch {
    return undefined;
  }
}

/** The CLI with an empty state folder of its own. It lists its remote commands in the file `trace`. */
export class Cli {
  readonly home: string;

  constructor(
    folder: string,
    private readonly trace = process.env.KUBEWRIGHT_TRACE,
  ) {
    this.home = mkdtempSync(join(folder, "home-"));
  }

  run(words: string[], statuses?: number[]): Promise<Sample> {
    const [node, program] = cliCommand();
    const preload = this.trace ? ["--import", "./bench/trace.js"] : [];
    const env = { KUBEWRIGHT_HOME: this.home, KUBEWRIGHT_TRACE: this.trace };
    return timed([node, ...preload, program, ...words], env, statuses);
  }
}

/** Runs each contender once per round, until it has had its runs. A different one goes first in each round. */
export async function alternate<Name extends string>(
  runs: number | Record<Name, number>,
  contenders: Record<Name, () => Promise<Sample>>,
  quiet = false,
): Promise<Record<Name, Sample[]>> {
  const names = Object.keys(contenders) as Name[];
  const samples = Object.fromEntries(names.map((name) => [name, [] as Sample[]])) as Record<Name, Sample[]>;
  const runsOf = (name: Name): number => (typeof runs === "number" ? runs : runs[name]);
  for (let round = 0; round < Math.max(...names.map(runsOf)); round++) {
    const first = round % names.length;
    for (const name of [...names.slice(first), ...names.slice(0, first)]) {
      if (round >= runsOf(name)) continue;
      const sample = await contenders[name]();
      samples[name].push(sample);
      if (!quiet) console.error(`  run ${round + 1}, ${name}: ${sample.seconds.toFixed(2)} s`);
    }
  }
  return samples;
}
