import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import { Fixture } from "../engine/fixture.js";

describe("an inline credential", () => {
  let f: Fixture;
  const inputs = {
    master_hosts: "192.0.2.1:22,ada@192.0.2.2",
    worker_hosts: ["ssh://ada@[2001:db8::1]:22"],
    master_count: 1,
    worker_count: 1,
    ssh: { user: "ada", password_secret: "login", bastion: "ada@192.0.2.9:22" },
    proxy: { http: "http://192.0.2.8:3128" },
  };
  before(async () => {
    f = new Fixture();
    await f.manager.blueprints.upload("b", "blueprints/cluster.yaml");
    f.manager.deployments.create("d", { blueprintId: "b", inputs });
  });
  after(() => f.close());

  it("is refused before a deployment or an execution stores it, and is not shown", async () => {
    const { deployments, executions } = f.manager;
    const refusal = { code: "invalid-input", message: /^(?![^]*hunter2)/ };
    for (const given of [
      { ssh: { password: "hunter2" } },
      { proxy: { http: "http://ada:hunter2@192.0.2.8" } },
      { worker_hosts: [{ address: "192.0.2.3", sudo_password: "hunter2" }] },
      { worker_hosts: ["ada:hunter2@192.0.2.3"] },
    ]) {
      assert.throws(() => deployments.create("e", { blueprintId: "b", inputs: { ...inputs, ...given } }), refusal);
      await assert.rejects(executions.update("d", { inputs: given }), refusal);
    }
    assert.deepEqual([deployments.list().length, executions.list()], [1, []]);
  });
});
