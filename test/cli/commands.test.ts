import assert from "node:assert/strict";
import { dump } from "js-yaml";
import { spawn, type ChildProcess } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, describe, it } from "mocha";
import { Manager } from "../../orchestrator/manager/manager.js";
import { packageRoot } from "../../plugin/home.js";
import { blueprint, until } from "../engine/fixture.js";

/** Traces to a file, holds app.configure while the file `hold` exists, and leaves a handle open as SSH does. */
const SCRIPT = `
import { appendFileSync, existsSync } from "node:fs";
import { KubewrightError, Retry } from "kubewright";
export default async function (ctx) {
  const step = ctx.node.id + "." + ctx.inputs.name;
  appendFileSync("trace", step + "\\n");
  setInterval(() => {}, 1000);
  if (step === "app.configure" && existsSync("hold")) throw new Retry("Held.", 3600);
  if (ctx.node.properties.setting === "bad") throw new KubewrightError({ code: "bad", message: "Not that.", input: "setting" });
  if (step === "hub.start") await ctx.updateTarget(ctx.instance.id, (own) => (own.address = "https://hub"));
  if (step === "host.create") await ctx.updateTarget(ctx.instance.id, (own) => (own.ip = "192.0.2.7"));
}`;

describe("the built CLI", () => {
  let folder: string;
  let manager: Manager;
  let children: ChildProcess[];

  function kubewright(line: string, input = "") {
    const program = join(packageRoot(), "dist/bin/kubewright.js");
    const env = { ...process.env, KUBEWRIGHT_HOME: manager.home };
    const child = spawn(process.execPath, [program, ...line.split(" ")], { cwd: folder, env });
    children.push(child);
    child.stdin.on("error", () => undefined).end(input);
    const output = { stdout: "", stderr: "" };
    child.stdout.on("data", (chunk) => (output.stdout += chunk));
    child.stderr.on("data", (chunk) => (output.stderr += chunk));
    const ended = new Promise<typeof output & { code: number | null }>((resolve) =>
      child.on("close", (code) => resolve({ code, ...output })),
    );
    return Object.assign(ended, { child });
  }
  const trace = (): string[] =>
    existsSync(join(folder, "trace")) ? readFileSync(join(folder, "trace"), "utf8").trim().split("\n") : [];
  const statuses = (): string[] => manager.executions.list("d").map(({ status }) => status);
  async function held() {
    writeFileSync(join(folder, "hold"), "");
    const run = kubewright("install b.yaml -d d");
    await until(() => manager.events.list().some(({ message }) => message === "Held."));
    rmSync(join(folder, "hold"));
    return { run };
  }

  beforeEach(() => {
    folder = mkdtempSync(join(tmpdir(), "kubewright-cli-"));
    manager = new Manager(join(folder, "home"));
    children = [];
    writeFileSync(join(folder, "b.yaml"), dump(blueprint({ max_retries: -1 })));
    writeFileSync(join(folder, "step.ts"), SCRIPT);
  });
  afterEach(async () => {
    for (const child of children) child.kill("SIGKILL");
    await manager.close();
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  });

  it("names the line of a bad input, takes the corrected one, and points a later change to update", async () => {
    writeFileSync(join(folder, "inputs.yaml"), "count: 1\nsetting: bad\n");
    const failed = await kubewright("install b.yaml -d d -i inputs.yaml");
    assert.equal(failed.code, 1);
    assert.match(failed.stderr, /error \[bad\]: 192\.0\.2\.7: inputs\.yaml:2: Not that\./);
    assert.match(
      (await kubewright("install b.yaml -i setting=good")).stdout,
      /install of d finished.*\n.*https:\/\/hub/,
    );
    const refused = await kubewright("install b.yaml -i setting=other --json");
    assert.equal(refused.code, 1);
    assert.match(JSON.parse(refused.stdout).message, /deployments update d/);
  });

  it("scales in and uninstalls only with --yes when there is no terminal, and names the machines", async () => {
    await kubewright("install b.yaml -d d -i count=2");
    for (const line of ["scale pool 1", "uninstall d", "executions start stop"]) {
      const refused = await kubewright(line, "d\n");
      assert.deepEqual([refused.code, trace().includes("app.stop")], [1, false]);
      assert.match(refused.stderr, /not-confirmed[^]*192\.0\.2\.7[^]*--yes/);
    }
    const scaled = await kubewright("scale pool -1 --json --yes");
    assert.deepEqual([JSON.parse(scaled.stdout).parameters.delta, manager.deployments.instances("d").length], [-1, 3]);
    assert.match(scaled.stderr, /resets 192\.0\.2\.7/);
    assert.equal((await kubewright("uninstall d --yes")).code, 0);
    assert.deepEqual([manager.deployments.list(), manager.blueprints.list()], [[], []]);
  });

  it("resumes after kill -9, with no lock left behind", async () => {
    const { run } = await held();
    run.child.kill("SIGKILL");
    await run;
    assert.equal(manager.executions.list("d")[0]?.problems[0]?.code, "engine-died");
    assert.equal((await kubewright("executions resume")).code, 0);
    assert.deepEqual(
      [statuses(), trace().slice(6)],
      [["terminated"], ["app.create", "app.configure", "app.configure", "app.start"]],
    );
  });

  it("keeps a second process out, and lets it cancel", async () => {
    const { run } = await held();
    await assert.rejects(manager.executions.start("d", "install"), { code: "execution-running" });
    manager.executions.cancel(manager.executions.list("d")[0]?.id ?? "");
    assert.deepEqual([(await run).code, statuses()], [130, ["cancelled"]]);
  });

  it("cancels at Ctrl-C", async () => {
    const { run } = await held();
    run.child.kill("SIGINT");
    assert.deepEqual([(await run).code, statuses()], [130, ["cancelled"]]);
  });

  it("gives a secret back byte for byte, or refuses it", async () => {
    const text = "\uFEFF a\r\n\0ø ";
    writeFileSync(join(folder, "text"), text);
    writeFileSync(join(folder, "binary"), Buffer.from([0x6b, 0xff, 0xfe]));
    await kubewright("secrets create k -f text");
    assert.equal((await kubewright("secrets get k")).stdout, text);
    assert.match(
      (await kubewright("secrets update k -f binary")).stderr,
      /secret-not-text.*binary is not text[^]*base64/,
    );
    assert.match((await kubewright("secrets update k -f /dev/zero")).stderr, /larger than 2 MiB/);
    assert.equal(manager.secrets.get("k").value, text);
  });

  it("writes inputs that the shipped blueprint accepts", async () => {
    assert.equal((await kubewright("init --masters 192.0.2.1 --workers 192.0.2.2,192.0.2.3 --user me")).code, 0);
    assert.match((await kubewright("blueprints validate cluster -i inputs.yaml")).stdout, /is valid\./);
  });
});
