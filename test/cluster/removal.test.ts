import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "mocha";
import type { Context, Operation } from "../../plugin/context.js";
import { packageRoot } from "../../plugin/home.js";
import guard from "../../scripts/guard.js";

/** It has no cluster, so an operation that gets past its check fails in another way. */
const contextOf = (workflow: string, state: string): Context =>
  ({ workflow, instance: { id: "master_1", state }, parameters: { skip_reinstall: true } }) as unknown as Context;

const pluginYaml = readFileSync(join(packageRoot(), "plugin.yaml"), "utf8");
const scripts = new Set(pluginYaml.match(/scripts\/\w+\/(stop|delete)\.ts/g));

describe("every stop and delete", () => {
  it("is found in plugin.yaml", () => assert.ok(scripts.size >= 6));

  for (const script of scripts) {
    const run = async (ctx: Context) =>
      ((await import(join(packageRoot(), script))) as { default: Operation }).default(ctx);

    it(`${script} refuses by itself to take part in a reinstall`, async () => {
      for (const workflow of ["heal", "update", "reinstall", "install", "rollback", "custom"])
        await assert.rejects(run(contextOf(workflow, "stopping")), { code: "reinstall-refused" }, workflow);
    });

    it(`${script} does nothing when Cloudify runs it before it resumes an install`, async () => {
      for (const state of ["creating", "starting"]) assert.equal(await run(contextOf("install", state)), undefined);
    });
  }
});

describe("the guard", () => {
  it("lets only uninstall and scale through", async () => {
    for (const workflow of ["uninstall", "scale"]) await guard(contextOf(workflow, "stopping"));
    for (const workflow of ["heal", "update", "reinstall"])
      await assert.rejects(guard(contextOf(workflow, "stopping")), { name: "Retry" });
  });
});
