import assert from "node:assert/strict";
import { afterEach, beforeEach, describe, it } from "mocha";
import type { Refusal, User } from "../../orchestrator/workflows/consent.js";
import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { blueprint, failWith, Fixture, operation } from "./fixture.js";

/** The hub knows of losses, and has the operations that day-two workflows map to. */
function withLosses(): Properties {
  const document = blueprint();
  const step = (name: string, inputs = {}) => ({ ...operation(name), inputs: { name, ...inputs } });
  const interfaces = {
    "kubewright.workflow": { losses: step("losses") },
    day_two: Object.fromEntries(
      ["restore", "reclaim", "upgrade", "maintain"].map((name) => [name, step(name, { plan: false })]),
    ),
  };
  Object.assign(document.node_templates!, { hub: { type: "Thing", interfaces } });
  return document;
}

describe("consent", () => {
  let f: Fixture;
  let asked: string[][];
  const typing = (name?: string): User => ({ confirm: async (losses) => (asked.push(losses), name), advice: "Agree." });
  const start = (workflow: string, parameters: Properties, name?: string) =>
    f.ended(f.manager.executions.start("d", workflow, { parameters, user: typing(name) }));
  const changes = () => f.changes.filter((step) => step !== "hub.losses");

  beforeEach(async () => {
    f = new Fixture();
    let machines = 0;
    f.on["host.create"] = (ctx) => {
      const ip = `192.0.2.${++machines}`;
      return ctx.updateTarget(ctx.instance.id, (own) => (own.ip = ip));
    };
    await f.install({ count: 2 }, withLosses());
    f.trace = [];
    asked = [];
  });
  afterEach(() => f.close());

  const DESTRUCTIVE: [string, Properties, RegExp][] = [
    ["scale", { scalable_entity_name: "pool", count: 1 }, /resets 192\.0\.2\.\d\./],
    ["scale", { scalable_entity_name: "pool", delta: -1 }, /resets 192\.0\.2\.\d\./],
    ["stop", {}, /192\.0\.2\.\d, 192\.0\.2\.\d out of service/],
    ["restart", {}, /out of service/],
    ["uninstall", {}, /removes d, with all its data, from 192/],
    ["uninstall", { node_ids: ["app"] }, /uninstalls app,/],
    ["reinstall", {}, /removes d/],
    ["execute_operation", { operation: "cloudify.interfaces.lifecycle.delete" }, /uninstalls hub, host, app/],
    [
      "execute_operation",
      { operation: "cloudify.interfaces.lifecycle.stop", operation_kwargs: { plan: true } },
      /out of service/,
    ],
    ["execute_operation", { operation: "day_two.restore" }, /replaces the data of d/],
    ["execute_operation", { operation: "day_two.reclaim" }, /resets/],
  ];
  for (const [workflow, parameters, sentence] of DESTRUCTIVE) {
    it(`runs ${workflow} ${JSON.stringify(parameters)} only for the deployment's name`, async () => {
      f.on["hub.losses"] = () => ["The cache goes."];
      await assert.rejects(f.manager.executions.start("d", workflow, { parameters }), { code: "not-confirmed" });
      await assert.rejects(start(workflow, parameters, "yes"), sentence);
      assert.deepEqual([changes(), f.manager.executions.list("d").length], [[], 1]);
      assert.equal(asked[0]?.at(-1), "The cache goes.");

      const { id, status } = await start(workflow, parameters, "d");
      assert.equal(status, "terminated");
      assert.notDeepEqual(changes(), []);
      assert.ok(
        f.manager.events.list({ executionId: id }).some((each) => each.message === "Confirmed: The cache goes."),
      );
    });
  }

  it("tells the plugin which instances leave, and with which parameters", async () => {
    let inputs: Properties = {};
    f.on["hub.losses"] = (ctx) => void (inputs = ctx.inputs);
    const leaving = [f.ids("host")[1], f.ids("app")[1]];
    await start("scale", { scalable_entity_name: "pool", delta: -1, force: true }, "d");
    assert.deepEqual(
      [inputs.workflow, inputs.instances, (inputs.parameters as Properties).force],
      ["scale", leaving, true],
    );
  });

  it("asks nothing for a scale-out, a plan, or an upgrade that loses nothing", async () => {
    await start("scale", { scalable_entity_name: "pool", delta: 1 });
    await start("execute_operation", { operation: "day_two.restore", plan: true });
    await start("execute_operation", { operation: "day_two.upgrade" });
    assert.deepEqual([asked, changes().slice(-2)], [[], ["hub.restore", "hub.upgrade"]]);
  });

  it("asks before an upgrade or maintenance with losses, and starts nothing that the plugin refuses", async () => {
    f.on["hub.losses"] = () => ["An edit goes."];
    await assert.rejects(start("execute_operation", { operation: "day_two.upgrade" }), /An edit goes/);
    f.on["hub.losses"] = failWith(new KubewrightError({ code: "down", message: "No answer." }));
    await assert.rejects(start("execute_operation", { operation: "day_two.maintain" }), { code: "down" });
    await assert.rejects(start("uninstall", {}, "d"), { code: "down" });
    await assert.rejects(start("uninstall", { ignore_failure: true }), /is not known: No answer\./);
    await assert.rejects(start("heal", { force: true }), /may reset any unhealthy machine/);
    assert.deepEqual(changes(), []);
  });

  it("removes a deployment that was never installed, whatever the plugin thinks of its settings", async () => {
    await start("uninstall", {}, "d");
    f.on["hub.losses"] = failWith(new KubewrightError({ code: "bad-setting", message: "Bad." }));
    assert.equal((await start("uninstall", {}, "d")).status, "terminated");
  });

  it("keeps other executions out while it asks", async () => {
    const confirm = async () => {
      await assert.rejects(f.start("scale", { scalable_entity_name: "pool" }), { code: "execution-running" });
      return "d";
    };
    await f.ended(f.manager.executions.start("d", "stop", { user: { confirm, advice: "" } }));
  });

  it("shows an update's losses in its plan, and stores and runs nothing until they are agreed to", async () => {
    f.on["app.check_drift"] = () => ({ changes: ["delete the shop"], losses: ["The shop goes."] });
    const inputs = { setting: "b" };
    assert.deepEqual((await f.manager.plan({ deploymentId: "d", inputs })).losses, ["The shop goes."]);
    await assert.rejects(start("execute_operation", { operation: "update" }), /The shop goes/);

    const refused = await f.ended(f.manager.executions.update("d", { inputs }));
    assert.deepEqual((refused.problems[0] as Refusal).losses, ["The shop goes."]);
    assert.equal((await f.ended(f.manager.executions.resume(refused.id))).status, "failed");
    assert.deepEqual([changes(), f.manager.deployments.get("d").inputs.setting], [[], "a"]);

    asked = [];
    await f.ended(f.manager.executions.resume(refused.id, { user: typing("d") }));
    assert.deepEqual([asked, changes()], [[["The shop goes."]], ["app.update", "app.update"]]);
  });

  it("stops an update whose losses have grown while the user was being asked", async () => {
    const losses = ["The shop goes."];
    f.on["hub.check_drift"] = () => ({ changes: ["prune"], losses });
    const confirm = async () => (losses.push("The till goes.") === 2 ? "d" : undefined);
    const { problems } = await f.ended(f.manager.executions.update("d", { user: { confirm, advice: "" } }));
    assert.deepEqual([(problems[0] as Refusal).losses, changes()], [["The till goes."], []]);
  });

  it("stops an update at a loss that its preview could not see", async () => {
    f.on["hub.check_drift"] = () => "new";
    f.on["app.check_drift"] = () => f.trace.includes("hub.update") && { changes: ["x"], losses: ["The shop goes."] };
    const { problems } = await f.ended(f.manager.executions.update("d"));
    assert.deepEqual([problems[0]?.code, changes()], ["not-confirmed", ["hub.update"]]);
  });
});
