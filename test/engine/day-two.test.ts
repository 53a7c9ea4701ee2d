import assert from "node:assert/strict";
import { afterEach, beforeEach, describe, it } from "mocha";
import type { Execution } from "../../orchestrator/store/resources.js";
import type { UpdateRequest } from "../../orchestrator/manager/executions.js";
import type { Properties } from "../../plugin/context.js";
import { KubewrightError, Retry } from "../../plugin/errors.js";
import { AGREES, blueprint, failWith, Fixture, until, untilAborted } from "./fixture.js";

const broken = (code: string): (() => never) => failWith(new KubewrightError({ code, message: `${code}.` }));
const codes = ({ problems }: Execution): string[] => problems.map(({ code }) => code);

describe("a running deployment", () => {
  let f: Fixture;
  beforeEach(async () => {
    f = new Fixture();
    await f.install({ count: 2 });
  });
  afterEach(() => f.close());

  describe("scale", () => {
    const scale = (delta: number, more: Properties = {}): Promise<Execution> =>
      f.run("scale", { scalable_entity_name: "pool", delta: String(delta), ...more });

    it("installs only the new instances, and removes the newest", async () => {
      const before = f.ids("app");
      await scale(1);
      assert.deepEqual([f.trace.length, f.states("app")], [6, ["started", "started", "started"]]);
      await scale(-1);
      assert.deepEqual(f.ids("app"), before);
    });

    it("removes the group instance that holds a named instance", async () => {
      const [first, second] = f.ids("host");
      await scale(-1, { include_instances: first });
      assert.deepEqual([f.ids("host"), f.instances("app").map(({ host_id }) => host_id)], [[second], [second]]);
    });

    it("checks its limits before anything runs", async () => {
      for (const delta of [-2, 4]) await assert.rejects(scale(delta), { code: "scale-limit" });
    });

    it("refuses a huge step of a node that has no limit of its own", async () => {
      const refusal = { code: "scale-limit", message: /at most 1000/ };
      for (const delta of [1001, 1e6, 1e21])
        await assert.rejects(f.start("scale", { scalable_entity_name: "hub", delta }), refusal);
    });

    it("uninstalls every new instance when one fails, the started ones too", async () => {
      f.on["app.start"] = broken("no-start");
      assert.deepEqual(codes(await scale(1)), ["no-start"]);
      assert.deepEqual(f.trace.slice(-6), [
        "app.guard",
        "app.stop",
        "app.delete",
        "host.guard",
        "host.stop",
        "host.delete",
      ]);
      assert.equal(f.ids("host").length, 2);
    });

    it("keeps an instance that refuses to stop", async () => {
      f.on["app.stop"] = broken("drain-blocked");
      assert.deepEqual(codes(await scale(-1)), ["drain-blocked"]);
      assert.deepEqual([...f.states("app"), ...f.states("host")], Array(4).fill("started"));
    });

    for (const how of ["the same command", "resume"]) {
      it(`is finished, not doubled, by ${how}`, async () => {
        f.on["app.configure"] = untilAborted;
        const id = await f.start("scale", { scalable_entity_name: "pool", delta: 1 });
        await until(() => f.trace.includes("app.configure"));
        await f.manager.executions.wait(f.manager.executions.cancel(id).id);
        f.on = {};
        await (how === "resume" ? f.ended(f.manager.executions.resume(id)) : scale(1));
        assert.deepEqual(f.states("app"), ["started", "started", "started"]);
        await scale(1);
        assert.equal(f.ids("app").length, 4);
      });
    }
  });

  describe("heal", () => {
    const sicken = (): void => {
      f.on = { "host.check_status": broken("host-down"), "app.check_status": broken("app-down") };
    };
    const heal = (more: Properties = {}): Promise<Execution> =>
      f.run("heal", { node_instance_id: f.ids("app")[0], ...more });

    it("leaves what is healthy alone", async () => {
      assert.equal((await f.run("heal")).status, "terminated");
      assert.deepEqual(f.changes, []);
    });

    it("heals one host, then what it contains", async () => {
      sicken();
      assert.equal((await heal()).status, "terminated");
      assert.deepEqual(f.changes, ["host.heal", "app.heal"]);
    });

    it("skips the dependents of a failed heal", async () => {
      sicken();
      f.on["host.heal"] = broken("no-spare");
      assert.deepEqual([codes(await heal({ allow_reinstall: false })), f.changes], [["no-spare"], ["host.heal"]]);
    });

    it("reinstalls after a failed heal, unless a guard refuses; then heal's own error comes first", async () => {
      sicken();
      f.on["host.heal"] = broken("no-spare");
      assert.equal((await heal()).status, "terminated");
      assert.ok(f.trace.includes("host.delete") && f.trace.at(-1) === "app.start");
      f.on["app.guard"] = failWith(new Retry("Refused.", 0));
      assert.deepEqual(codes(await heal()), ["no-spare", "retries-exhausted"]);
      assert.deepEqual(
        [f.changes, f.states("app")],
        [
          ["host.heal", "app.guard"],
          ["started", "started"],
        ],
      );
    });
  });

  describe("update", () => {
    const update = (request: UpdateRequest): Promise<Execution> => {
      f.trace = [];
      return f.ended(f.manager.executions.update("d", { ...request, user: AGREES }));
    };
    const storedSetting = (): unknown => f.manager.deployments.get("d").inputs.setting;
    beforeEach(() => {
      f.on["app.check_drift"] = async (ctx) => {
        const { applied = "a" } = await ctx.readTarget(ctx.instance.id);
        return applied === ctx.node.properties.setting ? undefined : { changes: ["setting"] };
      };
      f.on["app.update"] = (ctx) =>
        ctx.updateTarget(ctx.instance.id, (own) => (own.applied = ctx.node.properties.setting));
    });

    it("previews, then touches only what has drifted", async () => {
      const preview = await f.manager.plan({ deploymentId: "d", inputs: { setting: "b" } });
      assert.deepEqual(
        [preview.changes.map((change) => change.node_instance_id), storedSetting()],
        [f.ids("app"), "a"],
      );
      await update({ inputs: { setting: "b" } });
      assert.deepEqual([f.changes, storedSetting()], [["app.update", "app.update"], "b"]);
      await update({});
      assert.deepEqual(f.changes, []);
    });

    it("stores nothing when the preview refuses", async () => {
      f.on["hub.check_drift"] = broken("machine-in-use");
      assert.deepEqual(
        [codes(await update({ inputs: { setting: "b" } })), storedSetting(), f.changes],
        [["machine-in-use"], "a", []],
      );
    });

    it("never reinstalls after a failure", async () => {
      f.on["app.update"] = broken("no-update");
      assert.deepEqual(
        [codes(await update({ inputs: { setting: "b" } })), new Set(f.changes)],
        [["no-update"], new Set(["app.update"])],
      );
    });

    it("only warns of a changed count", async () => {
      const { id } = await update({ inputs: { count: 4 } });
      assert.equal(f.ids("app").length, 2);
      assert.ok(
        f.manager.events.list({ executionId: id }).some(({ message }) => message.endsWith("scale pool 4 -d d")),
      );
    });

    it("installs added nodes and uninstalls removed ones", async () => {
      const document = blueprint();
      const extra = { type: "Thing", relationships: [{ type: "cloudify.relationships.contained_in", target: "host" }] };
      await f.upload({ ...document, node_templates: { ...(document.node_templates as Properties), extra } }, "more");
      await update({ blueprintId: "more" });
      assert.deepEqual([f.changes.length, f.instances("extra").map(({ host_id }) => host_id)], [6, f.ids("host")]);
      await update({ blueprintId: "b" });
      assert.deepEqual(
        [new Set(f.changes), f.ids("extra")],
        [new Set(["extra.guard", "extra.stop", "extra.delete"]), []],
      );
    });
  });
});
