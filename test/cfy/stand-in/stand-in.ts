/** Starts manager.py with a copy of the package whose scripts are those of operations.ts, and drives it. */
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import type { ClusterRecord } from "../../../plugin/cluster/record.js";
import { ROOT, succeeds, until, Workplace } from "../cloudify.js";

const HERE = join(ROOT, "test/cfy/stand-in");

export interface Execution {
  id: string;
  status: string;
  error: string;
  log: string;
}

export interface Instance {
  id: string;
  node_id: string;
  state: string;
  runtime_properties: { record?: ClusterRecord; bridge?: { host_keys?: string[] } };
}

export interface Secret {
  value: string;
  is_hidden_value: boolean;
  created_by: string;
}

export class StandIn {
  readonly place = new Workplace();
  securePort = "";
  private url = "";

  async start(): Promise<void> {
    const { place } = this;
    const [certificate, key] = [this.file("cert.pem"), this.file("key.pem")];
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=manager";
    const names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate];
    await succeeds(place.run("openssl", [...request.split(" "), ...names]));
    await this.copyPackage();
    const env = {
      PYTHONPATH: this.file("package/bridge"),
      STAND_IN_FOLDER: place.folder,
      PYTHONDONTWRITEBYTECODE: "1",
    };
    const server = place.run("python", [join(HERE, "manager.py"), certificate, key], env);
    const found = await until("the stand-in listens", () => {
      assert.equal(server.child.exitCode, null, server.output());
      return /^(http\S+) (\d+)\n/m.exec(server.output());
    });
    [this.url, this.securePort] = [found[1]!, found[2]!];
  }

  file(name: string): string {
    return join(this.place.folder, name);
  }

  private async copyPackage(): Promise<void> {
    const copy = this.file("package");
    for (const path of ["package.json", "dist", "bridge/kubewright_bridge"])
      cpSync(join(ROOT, path), join(copy, path), { recursive: true });
    symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
    const outfile = join(copy, "operations.js");
    await build({
      entryPoints: [join(HERE, "operations.ts")],
      outfile,
      bundle: true,
      format: "esm",
      platform: "node",
      external: ["ssh2", "axios", "tar", "openpgp"],
      plugins: [
        {
          name: "machines",
          setup: (build) =>
            build.onResolve({ filter: /\/ssh\/host\.js$/ }, () => ({ path: join(HERE, "machines.ts") })),
        },
      ],
    });
    const scripts = join(copy, "dist/scripts");
    for (const name of readdirSync(scripts, { recursive: true, encoding: "utf8" }))
      if (name.endsWith(".js"))
        writeFileSync(join(scripts, name), `export { default } from "${pathToFileURL(outfile).href}";`);
  }

  async request<T>(path: string, body?: object): Promise<T> {
    const response = await fetch(
      `${this.url}/stand-in/${path}`,
      body && { method: "POST", body: JSON.stringify(body) },
    );
    const reply = (await response.json()) as T & { message?: string };
    if (!response.ok) throw new Error(reply.message);
    return reply;
  }

  /** The lines of the file that operations.ts reads its faults from. It also empties the trace. */
  arrange(...faults: string[]): void {
    writeFileSync(this.file("faults"), faults.join("\n"));
    writeFileSync(this.file("trace"), "");
  }

  /** The steps that have run on machines since `arrange`. */
  trace(pattern: RegExp): string[] {
    return readFileSync(this.file("trace"), "utf8")
      .split("\n")
      .filter((line) => pattern.test(line))
      .sort();
  }

  async deploy(name: string, inputs = {}): Promise<Deployment> {
    const blueprint = join(ROOT, "test/cfy/fixtures/manager/blueprint.yaml");
    await this.request(`deployments/${name}`, { blueprint, inputs });
    return new Deployment(this, name);
  }
}

export interface Options {
  id?: string;
  user?: string;
  /** Runs the Manager's own update, as a deployment does whose plugin.yaml has none. */
  stock?: boolean;
}

export class Deployment {
  constructor(
    private readonly manager: StandIn,
    readonly name: string,
  ) {}

  /** Returns once the execution has ended. */
  execute(workflow: string, parameters = {}, options: Options = {}): Promise<Execution> {
    const request = { id: randomUUID(), user: "ada", deployment_id: this.name, workflow_id: workflow, parameters };
    return this.manager.request("executions", { ...request, ...options });
  }

  async succeeds(workflow: string, parameters = {}, options?: Options): Promise<void> {
    const { status, error, log } = await this.execute(workflow, parameters, options);
    assert.equal(status, "terminated", `${error}\n${log}`);
  }

  /** Returns the execution's error. */
  async fails(workflow: string, parameters = {}, options?: Options): Promise<string> {
    const { status, error, log } = await this.execute(workflow, parameters, options);
    assert.equal(status, "failed", log);
    return error;
  }

  read(): Promise<{ inputs: Record<string, unknown>; instances: Instance[] }> {
    return this.manager.request(`deployments/${this.name}`);
  }

  async instance(node: string): Promise<Instance> {
    return (await this.read()).instances.find(({ node_id }) => node_id === node)!;
  }

  /** The addresses that the Cluster's record has claimed. */
  async claimed(): Promise<string[]> {
    const { machines } = (await this.instance("cluster")).runtime_properties.record!;
    return Object.values(machines)
      .map(({ address }) => address)
      .sort();
  }
}
