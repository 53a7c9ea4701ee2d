import assert from "node:assert/strict";
import { afterEach, beforeEach, describe, it } from "mocha";
import { resume } from "../../cli/executions.js";
import { KubewrightError } from "../../plugin/errors.js";
import { failWith, Fixture, until, untilAborted } from "../engine/fixture.js";
import { sessionOn } from "./session.js";

describe("resuming an uninstall", () => {
  let f: Fixture;
  beforeEach(() => (f = new Fixture()).install());
  afterEach(() => f.close());

  it("asks again after a cancel", async () => {
    f.on["app.stop"] = untilAborted;
    const id = await f.start("uninstall");
    await until(() => f.trace.includes("app.stop"));
    await f.manager.executions.wait(f.manager.executions.cancel(id).id);
    f.on = {};
    await assert.rejects(resume(sessionOn(f)), { code: "not-confirmed" });
    await resume(sessionOn(f, { yes: true }));
    assert.deepEqual(f.states("hub"), ["deleted"]);
  });

  it("asks again after a failure", async () => {
    f.on["app.stop"] = failWith(new KubewrightError({ code: "stuck", message: "Stuck." }));
    await f.run("uninstall");
    f.on = {};
    await assert.rejects(resume(sessionOn(f, {}, "yes")), { code: "not-confirmed" });
    await resume(sessionOn(f, {}, "d"));
    assert.deepEqual(f.states("hub"), ["deleted"]);
  });
});
