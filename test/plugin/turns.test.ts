import assert from "node:assert/strict";
import { beforeEach, describe, it } from "mocha";
import { giveUpTurns, inTurn, type TurnOptions } from "../../plugin/cluster/turns.js";
import { Retry } from "../../plugin/errors.js";
import { Deployment, heldWork } from "./deployment.js";

describe("turns", () => {
  let deployment: Deployment;
  beforeEach(() => void (deployment = new Deployment({ master: 3, worker: 0 })));
  const take = (
    id: string,
    work: () => Promise<unknown> = () => Promise.resolve("ran"),
    options: TurnOptions & { executionId?: string; retryNumber?: number } = {},
  ) => inTurn(deployment.node(id, options).cluster, "join", work, options);
  const hold = async (id: string, options = {}) => {
    const { work, begun, end } = heldWork();
    const done = take(id, work, options);
    await begun;
    return () => (end(), done);
  };
  const broken = () => Promise.reject(new Error("broken"));

  it("make the others retry until the holder is done", async () => {
    const release = await hold("m1");
    await assert.rejects(take("m2"), Retry);
    await release();
    assert.equal(await take("m2"), "ran");
  });

  it("admit as many as their size", async () => {
    await hold("m1", { size: 2 });
    await hold("m2", { size: 2 });
    await assert.rejects(take("m3", undefined, { size: 2 }), Retry);
  });

  it("let a holder that was killed in again, and nobody else", async () => {
    await hold("m1");
    await assert.rejects(take("m2"), Retry);
    assert.equal(await take("m1"), "ran");
  });

  it("are void in another execution", async () => {
    await hold("m1");
    assert.equal(await take("m2", undefined, { executionId: "second" }), "ran");
  });

  it("halt those that wait after a failure, until the failed one has had its turn again", async () => {
    await assert.rejects(take("m1", broken), /broken/);
    await assert.rejects(take("m2", undefined, { retryNumber: 1 }), { code: "halted", message: /m1 failed/ });
    await assert.rejects(take("m2"), Retry);
    await take("m1");
    assert.equal(await take("m2", undefined, { retryNumber: 1 }), "ran");
  });

  it("go on after an independent failure, and after a retry", async () => {
    await assert.rejects(take("m1", broken, { independent: true }), /broken/);
    await assert.rejects(
      take("m2", () => Promise.reject(new Retry("later"))),
      /later/,
    );
    assert.equal(await take("m3", undefined, { retryNumber: 1 }), "ran");
  });

  it("halt the others once the work has stopped being independent", async () => {
    let independent = true;
    const work = () => ((independent = false), broken());
    await assert.rejects(take("m1", work, { independent: () => independent }), /broken/);
    await assert.rejects(take("m2", undefined, { retryNumber: 1 }), { code: "halted" });
  });

  it("pass on when a holder that was killed gives up its own", async () => {
    await hold("m1");
    await giveUpTurns(deployment.node("m3").cluster);
    await assert.rejects(take("m2"), Retry);
    await giveUpTurns(deployment.node("m1").cluster);
    assert.equal(await take("m2"), "ran");
  });
});
