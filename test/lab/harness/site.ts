import { dump } from "js-yaml";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { labInputs, type Pools } from "../../../lab/inputs.js";
import { messageOf } from "../../../plugin/errors.js";
import { type CliOptions, type CliResult, expectSuccess, type RunningCli, spawnCli } from "./cli.js";
import { kubeletJournals } from "./hosts.js";

/** An operator's workplace: a state folder of its own, an inputs file for some lab hosts, and the CLI. */
export class Site {
  readonly folder = mkdtempSync(join(tmpdir(), "kubewright-site-"));
  readonly home = join(this.folder, "home");
  readonly inputsFile = join(this.folder, "inputs.yaml");
  readonly hosts: number[];
  inputs: Record<string, unknown>;
  private readonly started: RunningCli[] = [];

  /** `overrides` replace the lab's inputs key by key; `undefined` removes one. */
  constructor(
    pools: Pools,
    overrides: Record<string, unknown> = {},
    readonly deployment = "lab",
  ) {
    this.hosts = [pools.masters, pools.workers, pools.spareMasters, pools.spareWorkers].flatMap((pool) => pool ?? []);
    this.inputs = labInputs(pools);
    this.setInputs(overrides);
  }

  setInputs(overrides: Record<string, unknown>): void {
    this.inputs = { ...this.inputs, ...overrides };
    writeFileSync(this.inputsFile, dump(this.inputs, { noRefs: true, skipInvalid: true }));
  }

  /** Writes a file into the site's folder, and returns its path. */
  write(name: string, text: string): string {
    writeFileSync(join(this.folder, name), text);
    return join(this.folder, name);
  }

  /** Starts the CLI in the root of the checkout. */
  spawn(words: string[], options: CliOptions = {}): RunningCli {
    const running = spawnCli(words, { ...options, env: { KUBEWRIGHT_HOME: this.home, ...options.env } });
    this.started.push(running);
    return running;
  }

  /** Runs the CLI, however it ends. */
  attempt(...words: string[]): Promise<CliResult> {
    return this.spawn(words).done;
  }

  /** Runs the CLI, which must succeed. */
  async run(...words: string[]): Promise<CliResult> {
    const result = await this.attempt(...words);
    try {
      return expectSuccess(words, result);
    } catch (error) {
      throw new Error(`${messageOf(error)}\n${await kubeletJournals(this.hosts)}`);
    }
  }

  /** Runs the CLI, which must fail. */
  async fail(...words: string[]): Promise<CliResult> {
    const result = await this.attempt(...words);
    if (result.status === 0) throw new Error(`kubewright ${words.join(" ")} succeeded:\n${result.output}`);
    return result;
  }

  async json<T>(...words: string[]): Promise<T> {
    return JSON.parse((await this.run(...words, "--json")).stdout) as T;
  }

  installWords(blueprint = "blueprints/cluster.yaml"): string[] {
    return ["install", blueprint, "-d", this.deployment, "-i", this.inputsFile];
  }

  install(blueprint?: string): Promise<CliResult> {
    return this.run(...this.installWords(blueprint));
  }

  /** All that the CLI has printed here. */
  transcript(): string {
    return this.started.map((running) => running.output()).join("");
  }

  /** Ends what still runs, and deletes the folder unless KEEP_LAB is set. */
  async dispose(): Promise<void> {
    for (const { child } of this.started) child.kill("SIGKILL");
    await Promise.allSettled(this.started.map((running) => running.done));
    if (process.env.KEEP_LAB) console.log(`Kept KUBEWRIGHT_HOME=${this.home}`);
    else rmSync(this.folder, { recursive: true, force: true });
  }
}
