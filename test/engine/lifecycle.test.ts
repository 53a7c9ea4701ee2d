import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, it } from "mocha";
import type { Properties } from "../../plugin/context.js";
import { KubewrightError, Retry } from "../../plugin/errors.js";
import { blueprint, failWith, Fixture, operation, until, untilAborted } from "./fixture.js";

const broken = (code = "broken"): (() => never) =>
  failWith(new KubewrightError({ code, message: "No.", advice: "Mend it." }));
const steps = (node: string, ...names: string[]): string[] => names.map((name) => `${node}.${name}`);

function withNodes(templates: Properties): object {
  const document = blueprint({ max_retries: 1 });
  return { ...document, node_templates: { ...(document.node_templates as Properties), ...templates } };
}

describe("the engine", () => {
  let f: Fixture;
  beforeEach(() => void (f = new Fixture()));
  afterEach(() => f.close());

  it("installs targets first, and uninstalls dependents first", async () => {
    await f.install();
    assert.deepEqual(
      f.trace,
      ["hub", "host", "app"].flatMap((node) => steps(node, "create", "configure", "start")),
    );
    await f.run("uninstall");
    assert.deepEqual(
      f.trace,
      ["app", "host", "hub"].flatMap((node) => steps(node, "guard", "stop", "delete")),
    );
    assert.deepEqual(f.states("hub"), ["deleted"]);
  });

  it("runs a failed phase again, and neither repeats nor undoes the earlier ones", async () => {
    await f.deploy();
    f.on["host.configure"] = broken();
    const failed = await f.run("install");
    assert.deepEqual(
      [failed.status, failed.problems[0]?.code, f.states("app")],
      ["failed", "broken", ["uninitialized"]],
    );
    f.on = {};
    await f.run("install");
    assert.deepEqual(f.trace, [
      ...steps("host", "configure", "start"),
      ...steps("app", "create", "configure", "start"),
    ]);
  });

  it("relates each contained instance to its own host", async () => {
    await f.deploy({ count: 3 });
    const hosts = f.instances("app").map(({ relationships, host_id }) => [relationships[0]?.target_id, host_id]);
    assert.deepEqual(
      hosts,
      f.ids("host").map((id) => [id, id]),
    );
  });

  it("retries requests and plain errors, but not coded errors", async () => {
    await f.deploy({}, blueprint({ max_retries: 2, retry_interval: 0.001 }));
    const attempts = async (behaviour: () => never): Promise<unknown[]> => {
      f.on["hub.create"] = behaviour;
      return [(await f.run("install")).problems[0]?.code, f.trace.length];
    };
    assert.deepEqual(await attempts(failWith(new Retry("Not yet.", 0))), ["retries-exhausted", 3]);
    assert.deepEqual(await attempts(failWith(new Error("Oops."))), ["operation-failed", 3]);
    assert.deepEqual(await attempts(broken()), ["broken", 1]);
  });

  it("wakes a waiting operation when its target changes, at no cost of a slot or a retry", async () => {
    await f.deploy({ count: 4 }, blueprint({ max_retries: 1 }));
    f.on["host.create"] = async (ctx) => {
      const hub = ctx.targets[0]?.instanceId ?? "";
      const turn = f.ids("host").reverse().indexOf(ctx.instance.id);
      if (((await ctx.readTarget(hub)).turn ?? 0) !== turn) throw new Retry("Waiting for my turn.", 3600);
      await ctx.updateTarget(hub, (record) => (record.turn = turn + 1));
    };
    const { id } = await f.manager.executions.start("d", "install", { concurrency: 1 });
    assert.equal((await f.manager.executions.wait(id)).error, "");
    const waits = f.manager.events.list({ executionId: id }).filter((event) => event.event_type === "task_rescheduled");
    assert.equal(waits.length, 3);
  });

  it("abandons waiting operations once another has failed", async () => {
    await f.deploy({ count: 2 }, blueprint({ max_retries: -1 }));
    f.on["host.create"] = (ctx) =>
      (ctx.instance.id === f.ids("host")[0] ? failWith(new Retry("Wait.", 3600)) : broken())();
    assert.deepEqual(
      (await f.run("install")).problems.map(({ code }) => code),
      ["broken"],
    );
  });

  it("runs no more operations at once than it may", async () => {
    await f.deploy({ count: 5 });
    let [running, most] = [0, 0];
    f.on["host.create"] = async () => {
      most = Math.max(most, ++running);
      await until(() => most >= 2);
      await new Promise(setImmediate);
      running--;
    };
    await f.ended(f.manager.executions.start("d", "install", { concurrency: 2 }));
    assert.equal(most, 2);
  });

  it("times an operation out", async () => {
    await f.deploy({}, blueprint({ timeout: 1 }));
    f.on["hub.create"] = untilAborted;
    assert.equal((await f.run("install")).problems[0]?.code, "operation-timeout");
  });

  it("ignores failures when told to, but never a guard or another operator's lock", async () => {
    await f.install();
    for (const refusal of [failWith(new Retry("Refused.", 0)), broken("cluster-locked"), broken("state-outdated")]) {
      f.on["app.guard"] = refusal;
      assert.equal((await f.run("uninstall", { ignore_failure: "true" })).status, "failed");
      assert.deepEqual(f.states("app"), ["started"]);
    }
    f.on = { "app.stop": broken() };
    assert.equal((await f.run("uninstall", { ignore_failure: "true" })).status, "terminated");
  });

  it("keeps secrets out of events, errors and its files", async () => {
    await f.deploy();
    f.on["hub.create"] = async ({ secrets, logger }) => {
      await secrets.set("token", "abcdef.0123456789");
      await secrets.set("master_ip", "192.0.2.1");
      logger.info("Joining 192.0.2.1 with abcdef.0123456789");
      throw new Error("abcdef.0123456789 was refused");
    };
    assert.match((await f.run("install")).error, /\[secret\] was refused/);
    assert.ok(f.manager.events.list().some(({ message }) => message === "Joining 192.0.2.1 with [secret]"));
    assert.equal(f.manager.secrets.get("token").value, "abcdef.0123456789");
    assert.equal(statSync(f.manager.home).mode & 0o777, 0o700);
    for (const name of readdirSync(f.manager.home).filter((each) => each.startsWith("state."))) {
      assert.equal(statSync(join(f.manager.home, name)).mode & 0o777, 0o600, name);
      assert.ok(!readFileSync(join(f.manager.home, name)).includes("0123456789"), name);
    }
    rmSync(join(f.manager.home, "state.key"));
    assert.throws(() => f.manager.secrets.get("token"), { code: "secret-unreadable" });
  });

  it("folds typed parameters into an operation's inputs, and resumes where it stopped", async () => {
    await f.install();
    const levels: unknown[] = [];
    f.on = { "hub.patch": ({ inputs }) => levels.push(inputs.level), "app.patch": broken() };
    const parameters = { operation: "test.patch", run_by_dependency_order: "true" };
    await assert.rejects(f.start("execute_operation", { ...parameters, level: "high" }), { code: "bad-parameters" });
    await assert.rejects(f.start("execute_operation", { ...parameters, levl: "3" }), /level/);
    const { id } = await f.run("execute_operation", { ...parameters, level: "3" });
    f.on["app.patch"] = ({ executionId }) => levels.push(executionId);
    assert.equal((await f.ended(f.manager.executions.resume(id))).status, "terminated");
    assert.deepEqual(levels, [3, id]);
  });

  it("runs the finish operation after a cancel, and refuses a second execution meanwhile", async () => {
    const finish = { ...operation("finish"), inputs: { name: "finish" } };
    await f.deploy({}, withNodes({ hub: { type: "Thing", interfaces: { "kubewright.workflow": { finish } } } }));
    f.on = { "hub.create": untilAborted, "hub.finish": ({ signal }) => signal.throwIfAborted() };
    const id = await f.start("install");
    await until(() => f.trace.length > 0);
    await assert.rejects(f.manager.executions.start("d", "install"), { code: "execution-running" });
    f.manager.executions.cancel(id);
    assert.equal((await f.manager.executions.wait(id)).status, "cancelled");
    const events = f.manager.events.list({ executionId: id }).slice(-2);
    assert.deepEqual(
      events.map((event) => event.event_type),
      ["task_succeeded", "workflow_cancelled"],
    );
    assert.deepEqual(f.trace, ["hub.create", "hub.finish"]);
  });

  it("leaves no trace of a dry run or an inspection", async () => {
    await f.deploy();
    const dry = await f.ended(f.manager.executions.start("d", "install", { dryRun: true }));
    assert.deepEqual([dry.finished_operations, f.trace], [9, []]);
    f.on["hub.patch"] = async (ctx) => {
      await ctx.secrets.set("key", "value");
      return ctx.updateTarget(ctx.instance.id, (properties) => (properties.level = ctx.inputs.level));
    };
    assert.equal(await f.manager.inspect("d", "test.patch", { level: 7 }), 7);
    assert.deepEqual([f.states("hub"), f.instances("hub")[0]?.runtime_properties], [["uninitialized"], {}]);
    assert.deepEqual(f.manager.secrets.list(), []);
  });

  it("runs a stored copy of a shell script, with its inputs as variables", async () => {
    writeFileSync(join(f.folder, "say.sh"), 'echo "got $text $list"');
    const create = { implementation: "say.sh", inputs: { text: "$(a b)", list: [1] } };
    const shell = { type: "cloudify.nodes.Root", interfaces: { "cloudify.interfaces.lifecycle": { create } } };
    await f.deploy({}, withNodes({ shell }));
    rmSync(join(f.folder, "say.sh"));
    await f.run("install");
    assert.ok(f.manager.events.list().some(({ message }) => message === "got $(a b) [1]"));
  });

  it("refuses by name what it cannot run", async () => {
    await f.upload(withNodes({ vm: { type: "cloudify.nodes.Compute" } }));
    assert.throws(() => f.manager.deployments.create("d", { blueprintId: "b" }), /Agents are not supported: node vm/);
  });

  it("starts over with what changed inputs affect, when an install has not finished", async () => {
    await f.deploy();
    f.on["app.start"] = broken();
    await f.run("install");
    f.on = {};
    f.manager.deployments.revise("d", { inputs: { setting: "b" }, instances: "redo-changed" });
    await f.run("install");
    assert.deepEqual(f.trace, steps("app", "create", "configure", "start"));
  });

  it("takes new counts until an instance of a group has begun", async () => {
    await f.deploy();
    f.on["hub.configure"] = broken();
    await f.run("install");
    const hub = f.ids("hub");
    f.manager.deployments.revise("d", { inputs: { count: 3 }, instances: "redo-changed" });
    assert.deepEqual([f.ids("hub"), f.ids("app").length], [hub, 3]);
  });
});
