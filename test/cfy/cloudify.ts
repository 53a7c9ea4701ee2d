/** The real `cfy`, our wagon and `kubewright serve`, in a folder of their own. */
import assert from "node:assert/strict";
import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { packageRoot } from "../../plugin/home.js";

export const ROOT = packageRoot();
export const CLI = join(ROOT, "dist/bin/kubewright.js");
export const PASSWORD = "a password: with a colon";

export interface Result {
  status: number | null;
  stdout: string;
  /** Both streams. */
  output: string;
}

export interface Running {
  child: ChildProcess;
  output(): string;
  result: Promise<Result>;
}

export async function succeeds(running: Running): Promise<string> {
  const { status, stdout, output } = await running.result;
  assert.equal(status, 0, `${running.child.spawnargs.join(" ")}\n${output}`);
  return stdout;
}

export async function fails(running: Running): Promise<string> {
  const { status, output } = await running.result;
  assert.notEqual(status, 0, `${running.child.spawnargs.join(" ")}\n${output}`);
  return output;
}

export async function until<T>(what: string, probe: () => T | Promise<T>, seconds = 120): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(seconds > 120 ? 2000 : 100)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`Gave up waiting until ${what}.`);
}

export class Workplace {
  readonly folder = mkdtempSync(join(tmpdir(), "kubewright-cfy-"));
  readonly venv = execFileSync("sh", [join(ROOT, "tools/venv.sh")], { encoding: "utf8" }).trim();
  readonly env: NodeJS.ProcessEnv = {
    ...process.env,
    PATH: `${this.venv}/bin:${process.env.PATH}`,
    CFY_WORKDIR: this.folder,
    KUBEWRIGHT_HOME: join(this.folder, "home"),
    PYTHONPATH: join(ROOT, "bridge"),
    PYTHONUNBUFFERED: "1",
    no_proxy: "127.0.0.1",
  };
  private python = join(this.venv, "bin/python");
  private readonly started: Running[] = [];

  /** From the package's folder, where Cloudify finds the blueprints' imports. */
  run(program: string, args: string[], env: NodeJS.ProcessEnv = {}): Running {
    const child = spawn(program, args, { cwd: ROOT, env: { ...this.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
    let [stdout, output] = ["", ""];
    child.stdout.setEncoding("utf8").on("data", (text: string) => ([stdout, output] = [stdout + text, output + text]));
    child.stderr.setEncoding("utf8").on("data", (text: string) => (output += text));
    if (process.env.LAB_VERBOSE) for (const stream of [child.stdout, child.stderr]) stream.pipe(process.stderr);
    const result = once(child, "close").then(([status]) => ({ status: status as number | null, stdout, output }));
    this.started.push({ child, result, output: () => output });
    return this.started.at(-1)!;
  }

  start(args: string[], env?: NodeJS.ProcessEnv): Running {
    return this.run(this.python, [join(this.venv, "bin/cfy"), ...args], env);
  }

  cfy(...args: string[]): Promise<string> {
    return succeeds(this.start(args));
  }

  kubewright(...args: string[]): Promise<string> {
    return succeeds(this.run(process.execPath, [CLI, ...args]));
  }

  /** A copy, since local mode and uploads take the blueprint's whole folder. */
  fixture(name: string): string {
    cpSync(join(ROOT, "test/cfy/fixtures", name), join(this.folder, name), { recursive: true });
    return join(this.folder, name, "blueprint.yaml");
  }

  /** From here on `cfy` runs in a new environment that, like a manager's, has the wagon and borrows Cloudify. */
  async installWagon(): Promise<void> {
    const [built, clean] = [join(this.folder, "plugin"), join(this.folder, "venv")];
    delete this.env.PYTHONPATH;
    await this.kubewright("plugin", "build", "-o", built);
    const wagon = readdirSync(built).find((name) => name.endsWith(".wgn"))!;
    await succeeds(this.run(this.python, ["-m", "venv", clean]));
    const packages = async (python: string) =>
      (await succeeds(this.run(python, ["-c", "import site; print(site.getsitepackages()[0])"]))).trim();
    const shared = await packages(this.python);
    this.python = join(clean, "bin/python");
    writeFileSync(join(await packages(this.python), "cloudify.pth"), shared);
    await succeeds(this.run(this.python, ["-m", "wagon", "install", join(built, wagon)], { VIRTUAL_ENV: clean }));
  }

  /** Starts `serve`, makes it the manager of `cfy`, and returns its URL. */
  async serve(): Promise<string> {
    const server = this.run(process.execPath, [CLI, "serve", "--port", "0"], { KUBEWRIGHT_ADMIN_PASSWORD: PASSWORD });
    const [, url, port] = await until("serve listens", () => {
      assert.equal(server.child.exitCode, null, server.output());
      return /(http:\/\/127\.0\.0\.1:(\d+))\n/.exec(server.output());
    });
    await this.cfy(
      "profiles",
      "use",
      "127.0.0.1",
      "--rest-port",
      port!,
      "-u",
      "admin",
      "-p",
      PASSWORD,
      "-t",
      "default_tenant",
    );
    return url!;
  }

  async close(): Promise<void> {
    for (const { child } of this.started) child.kill();
    const force = setTimeout(() => this.started.forEach(({ child }) => child.kill("SIGKILL")), 30_000);
    await Promise.allSettled(this.started.map(({ result }) => result));
    clearTimeout(force);
    rmSync(this.folder, { recursive: true, force: true });
  }
}
