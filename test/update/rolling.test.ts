import assert from "node:assert/strict";
import { afterEach, beforeEach, describe, it } from "mocha";
import { Retry } from "../../plugin/errors.js";
import { inRollingTurn } from "../../plugin/update/rolling.js";
import { Deployment, heldWork } from "../plugin/deployment.js";

describe("a rolling workflow", () => {
  let deployment: Deployment;
  beforeEach(() => void (deployment = new Deployment({ master: 3, worker: 4 }, { batch_size: 2 })));
  const take = (id: string, attempt = {}, work = () => Promise.resolve()) =>
    inRollingTurn(deployment.node(id, attempt), "maintain", work);
  // A turn that is still held keeps the lock's timer, and so the process, alive.
  const releases: (() => Promise<void>)[] = [];
  afterEach(() => Promise.all(releases.splice(0).map((release) => release())));
  const hold = async (id: string, attempt = {}) => {
    const { work, begun, end } = heldWork();
    const done = take(id, attempt, work);
    await Promise.race([begun, done]);
    const release = () => (end(), done);
    releases.push(release);
    return release;
  };
  const fail = (id: string) =>
    assert.rejects(
      take(id, {}, () => Promise.reject(new Error("broken"))),
      /broken/,
    );
  const maintenanceOf = (id: string) => deployment.record.machines[`host_${id}`].maintenance;

  it("takes one master at a time, whatever the batch size", async () => {
    const release = await hold("m1");
    await assert.rejects(take("m2"), Retry);
    await release();
    await take("m2");
  });

  it("takes batch_size workers, and the next as soon as one is done", async () => {
    const release = await hold("w1");
    await hold("w2");
    await assert.rejects(take("w3"), Retry);
    await release();
    await hold("w3");
    await assert.rejects(take("w4"), Retry);
  });

  it("drains no more than half of the workers at a time", async () => {
    deployment = new Deployment({ master: 1, worker: 2 }, { batch_size: 3 });
    const release = await hold("w1");
    await assert.rejects(take("w2"), Retry);
    await release();
    await take("w2");
  });

  it("keeps heal away from a machine during its turn only", async () => {
    const release = await hold("w1");
    assert.deepEqual([maintenanceOf("w1"), maintenanceOf("w2")], ["maintain", undefined]);
    await release();
    await fail("w2");
    assert.deepEqual([maintenanceOf("w1"), maintenanceOf("w2")], [undefined, undefined]);
  });

  it("leaves a stopped machine marked as stopped", async () => {
    deployment.record.machines.host_m1.maintenance = "stopped";
    await take("m1");
    assert.equal(maintenanceOf("m1"), "stopped");
  });

  it("takes no further machine after a failure", async () => {
    await fail("w1");
    await assert.rejects(take("w2"), Retry);
    await assert.rejects(take("w2", { retryNumber: 5 }), { code: "halted" });
  });

  for (const how of ["failed", "was killed"]) {
    it(`starts the next run with the machine that ${how}`, async () => {
      await (how === "failed" ? fail("m2") : hold("m2"));
      const next = { executionId: "second" };
      await assert.rejects(take("m1", next), /interrupted/);
      await take("m2", next);
      await take("m1", next);
    });
  }

  it("does not wait for ever for an interrupted machine that is no part of the run", async () => {
    await fail("w2");
    await take("w1", { executionId: "second", retryNumber: 5 });
  });
});
