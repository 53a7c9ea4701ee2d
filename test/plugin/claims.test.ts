import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { checkClaimsListed } from "../../plugin/lifecycle/listed-machines.js";
import { Deployment } from "./deployment.js";
import type { RestorePlan } from "../../plugin/cluster/record.js";

describe("a repeated install", () => {
  const unlisted = () => new Deployment({ master: 1, worker: 0 }).node("m1").cluster;

  it("refuses a claimed machine that the inputs no longer list, and says how to go on", () =>
    assert.throws(() => checkClaimsListed(unlisted()), {
      code: "machine-in-use",
      message: /192\.0\.2\.1[^]*uninstall/,
    }));

  it("goes on with a machine that is listed", () => {
    const cluster = unlisted();
    cluster.pools[0].machines.push({ address: "192.0.2.1", ssh: {} });
    checkClaimsListed(cluster);
  });

  it("goes on with the machines that a restore chose", () => {
    const cluster = unlisted();
    cluster.record.restore = {} as RestorePlan;
    checkClaimsListed(cluster);
  });
});
