import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { afterEach, beforeEach, describe, it } from "mocha";
import { update } from "../../cli/update.js";
import { blueprint, Fixture } from "../engine/fixture.js";
import { sessionOn } from "./session.js";

describe("an update from a blueprint's file", () => {
  let f: Fixture;
  let hubOnly: string;
  const stored = () => f.manager.blueprints.list().map(({ id, plan }) => `${id.split("-")[0]} ${plan.nodes.length}`);

  beforeEach(async () => {
    f = new Fixture();
    f.on["host.create"] = (ctx) => ctx.updateTarget(ctx.instance.id, (own) => (own.ip = "192.0.2.7"));
    await f.install();
    hubOnly = join(f.folder, "hub.yaml");
    const { groups, policies, ...rest } = blueprint();
    writeFileSync(hubOnly, dump({ ...rest, node_templates: { hub: { type: "Thing" } } }));
  });
  afterEach(() => f.close());

  it("removes no machine, and stores nothing, unless it is confirmed", async () => {
    await update(sessionOn(f, { blueprintId: hubOnly }));
    assert.deepEqual(
      [process.exitCode, f.manager.executions.list("d").at(-1)?.problems[0]?.code],
      [1, "not-confirmed"],
    );
    process.exitCode = undefined;
    assert.deepEqual([stored(), f.states("host")], [["b 3"], ["started"]]);
  });

  it("leaves the shared blueprint as it is, and keeps one upload of its own", async () => {
    for (let round = 0; round < 2; round++) await update(sessionOn(f, { blueprintId: hubOnly, yes: true }));
    assert.deepEqual([stored().sort(), f.ids("host")], [["b 3", "d 1"], []]);
  });
});
