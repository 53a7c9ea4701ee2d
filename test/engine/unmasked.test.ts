import assert from "node:assert/strict";
import { afterEach, beforeEach, describe, it } from "mocha";
import { blueprint, everythingIn, Fixture, operation } from "./fixture.js";

describe("the result of kubeadm.locate", () => {
  const result = { inputs: JSON.stringify({ worker_hosts: ["ubuntu@saved-host"] }) };
  let f: Fixture;

  beforeEach(async () => {
    f = new Fixture();
    const document = blueprint();
    const interfaces = { kubeadm: { locate: operation("locate"), status: operation("status") } };
    Object.assign(document.node_types!, { Hub: { derived_from: "Thing", interfaces } });
    Object.assign(document.node_templates!, { hub: { type: "Hub" } });
    await f.install({}, document);
    f.manager.secrets.create("password", "ubuntu");
    f.on["hub.locate"] = f.on["hub.status"] = async ({ secrets, logger }) => {
      logger.warn(`The machine said ${await secrets.get("password")}`);
      return result;
    };
  });
  afterEach(() => f.close());

  it("keeps a user name that is also a password, while its log and other reports are masked", async () => {
    const logged: string[] = [];
    const onLog = (_level: string, message: string) => void logged.push(message);
    assert.deepEqual(await f.manager.inspect("d", "kubeadm.locate", {}, { onLog }), result);
    assert.deepEqual(logged, ["The machine said [secret]"]);
    assert.match(JSON.stringify(await f.manager.inspect("d", "kubeadm.status")), /\[secret\]@saved-host/);
  });

  it("is in no execution, event or other file of the home, even if a workflow runs the operation", async () => {
    await f.manager.inspect("d", "kubeadm.locate");
    const execution = await f.run("execute_operation", { operation: "kubeadm.locate", node_ids: ["hub"] });
    assert.deepEqual([execution.status, f.trace], ["terminated", ["hub.locate"]]);
    const stored = JSON.stringify(execution) + everythingIn(f.folder);
    assert.deepEqual([stored.includes("The machine said [secret]"), stored.includes("saved-host")], [true, false]);
  });
});
