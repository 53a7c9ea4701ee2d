/** The built `kubewright serve`, in a home of its own. */
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { create } from "tar";
import { packageRoot } from "../../plugin/home.js";

export const PASSWORD = "correct horse battery";
export const INPUTS = {
  master_hosts: ["192.0.2.11"],
  worker_hosts: ["192.0.2.21", "192.0.2.22", "192.0.2.23"],
  worker_count: 2,
};

export async function standInArchive(): Promise<Buffer> {
  return create({ gzip: true, cwd: join(packageRoot(), "test/browser") }, ["stand-in"]).concat();
}

export class Server {
  readonly home = mkdtempSync(join(tmpdir(), "kubewright-dashboard-"));
  url = "";
  /** More options of `serve`. */
  options: string[] = [];
  environment: Record<string, string> = {};
  #process: ChildProcess | undefined;

  /** After a stop, it starts on the same port again. */
  async start(password = PASSWORD): Promise<void> {
    const port = this.url ? new URL(this.url).port : "0";
    const child = spawn(
      process.execPath,
      [join(packageRoot(), "dist/bin/kubewright.js"), "serve", "--port", port, ...this.options],
      {
        env: { ...process.env, KUBEWRIGHT_HOME: this.home, KUBEWRIGHT_ADMIN_PASSWORD: password, ...this.environment },
        stdio: ["ignore", "pipe", "inherit"],
      },
    );
    this.#process = child;
    for await (const line of createInterface(child.stdout)) {
      const url = /http:\/\/\S+/.exec(line)?.[0];
      if (url) return void (this.url = url);
    }
    throw new Error("kubewright serve ended before it listened");
  }

  async stop(): Promise<void> {
    const child = this.#process;
    if (child?.kill()) await once(child, "exit");
  }

  async remove(): Promise<void> {
    await this.stop();
    rmSync(this.home, { recursive: true, force: true });
  }

  cause(fault: string): void {
    writeFileSync(join(this.home, `fault-${fault}`), "");
  }

  mend(fault: string): void {
    rmSync(join(this.home, `fault-${fault}`), { force: true });
  }

  /** A request as `cfy` would make it, to prepare a test or to check what the page did. */
  async api<T = Record<string, unknown>>(method: string, path: string, body?: object): Promise<T> {
    const response = await fetch(`${this.url}/api/v3.1${path}`, {
      method,
      headers: {
        Authorization: `Basic ${btoa(`admin:${PASSWORD}`)}`,
        "Content-Type": Buffer.isBuffer(body) ? "application/octet-stream" : "application/json",
        Connection: "close",
      },
      body: Buffer.isBuffer(body) ? new Uint8Array(body) : JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return JSON.parse(text || "null") as T;
  }

  async uploadStandIn(): Promise<void> {
    await this.api("PUT", "/blueprints/stand-in", await standInArchive());
  }

  /** Returns the id of the execution, which is under way. */
  async beginInstall(id: string, inputs: object = {}): Promise<string> {
    await this.api("PUT", `/deployments/${id}`, { blueprint_id: "stand-in", inputs: { ...INPUTS, ...inputs } });
    return (await this.api<{ id: string }>("POST", "/executions", { deployment_id: id, workflow_id: "install" })).id;
  }

  /** Returns the id of the execution, once it has ended. */
  async install(id: string, inputs: object = {}): Promise<string> {
    const execution = await this.beginInstall(id, inputs);
    while ((await this.api("GET", `/executions/${execution}`)).ended_at === null) await setTimeout(100);
    return execution;
  }
}
