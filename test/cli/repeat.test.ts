import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { afterEach, beforeEach, describe, it } from "mocha";
import { install } from "../../cli/install.js";
import { plan } from "../../cli/plan.js";
import { update } from "../../cli/update.js";
import { blueprint, Fixture, operation } from "../engine/fixture.js";
import { sessionOn } from "./session.js";

describe("install, plan and update of an installed deployment", () => {
  let f: Fixture;
  let file: string;
  let printed: string;
  const session = () =>
    Object.assign(sessionOn(f, { deploymentId: "d" }), {
      result: (_: unknown, text: () => string) => void (printed += text()),
      warn: (text: string) => void (printed += text),
    });

  function document(setting: string): object {
    const step = (name: string) => ({ ...operation(name), inputs: { name } });
    const interfaces = { kubeadm: { status: step("status"), verify: step("verify") } };
    const whole = blueprint();
    Object.assign(whole.node_templates!, { hub: { type: "Thing", properties: { setting }, interfaces } });
    return whole;
  }
  function health(isUp: boolean): void {
    const machine = { address: "192.0.2.7", name: "a", role: "master" };
    const [state, result] = isUp ? ["active", "passed"] : ["blocked", "failed"];
    f.on["hub.status"] = () => ({ healthy: isUp, machines: [{ ...machine, state, reason: "It is wiped." }] });
    f.on["hub.verify"] = () => ({ nodes: [{ ...machine, result, detail: "It is wiped." }], pods: [] });
  }

  beforeEach(async () => {
    f = new Fixture();
    file = join(f.folder, "blueprint.yaml");
    printed = "";
    health(true);
    await f.install({}, document("a"));
  });
  afterEach(() => {
    process.exitCode = undefined;
    return f.close();
  });

  it("succeed while it works and nothing differs", async () => {
    await install(session(), file);
    await plan(session());
    await update(session());
    assert.equal(process.exitCode, undefined);
    assert.match(printed, /No changes\./);
  });

  it("fail once its machines are wiped", async () => {
    health(false);
    await assert.rejects(install(session(), file), { code: "verify-failed", message: /It is wiped/ });
    await assert.rejects(plan(session()), { code: "unhealthy", message: /It is wiped/ });
    await assert.rejects(update(session()), { code: "unhealthy" });
    assert.equal(printed, "");
  });

  it("do not pass over what could not be compared, and an update still stores its inputs", async () => {
    f.on["app.check_drift"] = (ctx) => ctx.logger.error("192.0.2.8 does not answer.");
    await assert.rejects(plan(session()), { code: "not-compared", message: /192\.0\.2\.8 does not answer/ });
    await assert.rejects(install(session(), file), { code: "not-compared" });
    const { problems } = await f.ended(f.manager.executions.update("d", { inputs: { setting: "b" } }));
    assert.deepEqual([problems[0]?.code, f.manager.deployments.get("d").inputs.setting], ["not-compared", "b"]);
  });

  it("notice an edited property of the blueprint, until an update has applied it", async () => {
    writeFileSync(file, dump(document("b")));
    await assert.rejects(install(session(), file), { code: "already-installed", message: /\(hub\.setting\)/ });
    for (const operand of [file, undefined]) {
      [printed, process.exitCode] = ["", undefined];
      await plan(session(), operand);
      assert.equal(process.exitCode, 2);
      assert.match(printed, /Changed in the blueprint: hub\.setting\n.*update -b .*blueprint\.yaml/);
    }
    await update(session());
    assert.match(printed, /blueprint\.yaml has been edited/);
    await update(sessionOn(f, { blueprintId: file }));
    process.exitCode = undefined;
    await plan(session());
    assert.equal(process.exitCode, undefined);
  });

  it("plan counts a changed input as a change, even if no machine would notice it", async () => {
    await plan(sessionOn(f, { inputs: ["count=2"] }));
    assert.equal(process.exitCode, 2);
  });

  it("install refuses drift, and names it", async () => {
    f.on["app.check_drift"] = () => ({ changes: ["write /etc/motd"] });
    await assert.rejects(install(session(), file), { code: "already-installed", message: /app: write \/etc\/motd/ });
  });
});
