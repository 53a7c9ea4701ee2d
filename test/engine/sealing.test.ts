import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, describe, it } from "mocha";
import type { Properties } from "../../plugin/context.js";
import { blueprint, everythingIn, Fixture, operation } from "./fixture.js";

const CREDENTIALS: Record<string, unknown> = {
  "a file's content": [{ path: "/etc/key", content: "hunter2" }],
  "a private key": "-----BEGIN EC PRIVATE KEY-----\nhunter2\n-----END EC PRIVATE KEY-----\n",
  "a password in a URL": [{ url: "https://ada:hunter2@example.org/a.yaml" }],
  "a token in a URL": { url: "https://example.org/a.yaml?ref=main&private_token=hunter2" },
  "a Secret in a List": {
    kind: "List",
    items: [{ kind: "Secret", stringData: { a: "hunter2" }, data: { b: "hunter2=" } }],
  },
  "a client's secret": { oauth: { clientSecret: "hunter2" } },
  "a password among variables": { env: [{ name: "DB_PASSWORD", value: "hunter2" }] },
  "a token in a document": [{ kind: "InitConfiguration", bootstrapTokens: [{ token: "hunter2" }] }],
  "a token in a document as text": "kind: InitConfiguration\ncertificateKey: hunter2\n",
};

describe("a credential in the inputs", () => {
  let f: Fixture;
  let seen: unknown;
  const shown = () => {
    const { deployments, executions, events } = f.manager;
    return JSON.stringify([deployments.list(), deployments.nodes(), executions.list(), events.list()]);
  };
  const update = (inputs: Properties) => f.ended(f.manager.executions.update("d", { inputs }));

  beforeEach(() => {
    f = new Fixture();
    f.on["app.create"] = f.on["app.check_drift"] = (ctx) => {
      seen = ctx.node.properties.setting;
      ctx.logger.info(`Got ${JSON.stringify(seen)}`);
    };
  });
  afterEach(() => f.close());

  for (const [kind, setting] of Object.entries(CREDENTIALS)) {
    it(`is not stored, logged or shown when it is ${kind}, and operations get it as it was`, async () => {
      await f.install({ setting });
      assert.deepEqual(seen, setting);
      await update({ setting });
      assert.deepEqual((await f.manager.plan({ deploymentId: "d", inputs: { setting } })).changed_inputs, []);
      assert.doesNotMatch(everythingIn(f.manager.home) + shown(), /hunter2/);
    });
  }

  it("is not stored by a plan, is replaced by an update, and leaves with its deployment", async () => {
    const values = () => f.manager.secrets.list().map(({ key }) => f.manager.secrets.get(key).value);
    f.manager.secrets.create("inline-notes", "mine");
    await f.install({ setting: { password: "first" } });
    const inputs = { setting: { password: "second" } };
    assert.deepEqual((await f.manager.plan({ deploymentId: "d", inputs })).changed_inputs, ["setting"]);
    assert.deepEqual([seen, values()], [inputs.setting, ["mine", "first"]]);
    await update(inputs);
    assert.deepEqual(values(), ["mine", "second"]);
    f.manager.deployments.delete("d", { force: true });
    assert.deepEqual(values(), ["mine"]);
  });

  it("is sealed in a workflow's parameters too", async () => {
    await f.install();
    f.on["hub.patch"] = (ctx) => void (seen = ctx.inputs.command);
    const command = "curl https://ada:hunter2@example.org/patch";
    await f.run("execute_operation", { operation: "test.patch", operation_kwargs: { command } });
    assert.equal(seen, command);
    assert.doesNotMatch(everythingIn(f.manager.home) + shown(), /hunter2/);
  });

  it("is encrypted when it is a file beside the blueprint, and modules and shell scripts read its bytes", async () => {
    const bytes = Buffer.from("hunter2\xff\0", "latin1");
    writeFileSync(join(f.folder, "id"), bytes);
    writeFileSync(join(f.folder, "compare.sh"), `cmp id ${f.folder}/moved && cmp "$(dirname "$0")/id" id`);
    const document = blueprint();
    const compare = { implementation: "compare.sh", executor: "central_deployment_agent", max_retries: 0 };
    const hub = { type: "Thing", properties: { setting: { key_file: "id" } }, interfaces: { test: { compare } } };
    Object.assign(document.node_templates!, { hub });
    let path = "";
    f.on["hub.create"] = (ctx) => void (path = (ctx.node.properties.setting as { key_file: string }).key_file);
    const leftover = mkdtempSync(join(tmpdir(), `kubewright-files-${spawnSync("true").pid}-`));
    await f.deploy({}, document);
    renameSync(join(f.folder, "id"), join(f.folder, "moved"));

    await f.run("install");
    assert.deepEqual([readFileSync(path), existsSync(leftover)], [bytes, false]);
    assert.equal((await f.run("execute_operation", { operation: "test.compare" })).error, "");
    assert.doesNotMatch(everythingIn(f.manager.home), /hunter2/);
    await f.manager.close();
    assert.equal(existsSync(path), false);
  });

  it("leaves ordinary values readable", async () => {
    const setting = { url: "https://example.org/a@b?ref=main", host: "ssh://ada@192.0.2.1:22", password_secret: "db" };
    await f.install({ setting });
    assert.deepEqual(f.manager.deployments.get("d").inputs.setting, setting);
  });

  it("is masked in a report, as is any other secret, but a state that spells the same is not", async () => {
    const document = blueprint();
    const interfaces = { test: { report: { ...operation("report"), inputs: { name: "report" } } } };
    Object.assign(document.node_templates!, { hub: { type: "Thing", interfaces } });
    await f.install({ setting: "https://ada:hunter2@example.org" }, document);
    f.manager.secrets.create("word", "blocked");
    f.on["hub.report"] = () => ({ machines: [{ state: "blocked", reason: "ada:hunter2 is blocked" }] });
    assert.deepEqual(await f.manager.inspect("d", "test.report"), {
      machines: [{ state: "blocked", reason: "ada:[secret] is [secret]" }],
    });
  });
});
