import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import { Users } from "../../server/auth/users.js";
import { createServer } from "../../server/server.js";
import { KubewrightError } from "../../plugin/errors.js";
import { blueprint, Fixture, operation } from "../engine/fixture.js";

describe("an upgrade through the REST API", () => {
  let f: Fixture;
  before(async () => {
    f = new Fixture();
    await new Users(f.manager.settings).setBuiltInPassword("secret");
    const base = blueprint();
    const upgrade = operation("upgrade", {}, { version: { default: "" }, plan: { default: false } });
    await f.install(undefined, {
      tosca_definitions_version: base.tosca_definitions_version,
      imports: base.imports,
      inputs: { kubernetes_version: { type: "string", default: "1.33.4" } },
      node_types: { Hub: { derived_from: "cloudify.nodes.Root", interfaces: { kubeadm: { upgrade } } } },
      node_templates: { hub: { type: "Hub" } },
      workflows: {
        upgrade: {
          mapping: "default_workflows.cloudify.plugins.workflows.execute_operation",
          parameters: { operation: { default: "kubeadm.upgrade" }, operation_kwargs: { default: {} } },
        },
      },
    });
    f.on["hub.upgrade"] = ({ inputs }) => {
      if (inputs.version === "1.36.0") throw new KubewrightError({ code: "skew", message: "That skips a minor." });
    };
  });
  after(() => f.close());

  it("stores its version, unless it only plans or is refused", async () => {
    const app = await createServer(f.manager);
    const headers = { authorization: `Basic ${btoa("admin:secret")}` };
    const stored = [];
    for (const parameters of [{ version: "1.36.0" }, { version: "1.34.3", plan: true }, { version: "1.34.3" }]) {
      const payload = { deployment_id: "d", workflow_id: "upgrade", parameters };
      const started = await app.inject({ method: "POST", url: "/api/v3.1/executions", headers, payload });
      await f.manager.executions.wait(started.json().id);
      stored.push(f.manager.deployments.get("d").inputs.kubernetes_version);
    }
    await app.close();
    assert.deepEqual(stored, ["1.33.4", "1.33.4", "1.34.3"]);
  });
});
