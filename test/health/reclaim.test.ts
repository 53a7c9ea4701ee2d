import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { reclaimMachines } from "../../scripts/cluster/reclaim.js";
import type { Host } from "../../plugin/ssh/host.js";
import { memberNamed } from "../plugin/deployment.js";
import { ScriptedCluster } from "../verify/scripted.js";

describe("reclaiming a replaced machine", () => {
  it("fails if it does not answer, and keeps it set aside", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 0 });
    scripted.deployment.record.replaced.push(memberNamed("old", "worker", 9));
    const { cluster, host } = scripted.node("m1");
    const gone = { probe: () => Promise.resolve("no route") } as Host;
    cluster.host = (address) => (address === host.address ? host : gone);
    await assert.rejects(reclaimMachines(cluster), { code: "ssh-unreachable", message: /192.0.2.9: no route/ });
    assert.equal(scripted.deployment.record.replaced.length, 1);
  });
});
