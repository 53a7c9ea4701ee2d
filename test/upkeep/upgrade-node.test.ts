import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { upgradeNode } from "../../scripts/upgrade/node.js";
import { Deployment } from "../plugin/deployment.js";

describe("a node's upgrade", () => {
  const upgrade = (executionId: string, hosts: string[]) => {
    const deployment = new Deployment({ master: 1, worker: 1 });
    deployment.record.upgrading = { execution: "checked", hosts };
    const node = deployment.node("w1", { executionId });
    Object.assign(node.cluster.ctx.inputs, { plan: false, version: "1.34.3", stop_after: "" });
    return upgradeNode(node);
  };

  it("is refused on the strength of an earlier execution's checks", () =>
    assert.rejects(upgrade("later", ["host_w1"]), { code: "upgrade-unplanned" }));

  it("passes over a node that its own execution did not choose", () => upgrade("checked", ["host_m1"]));
});
