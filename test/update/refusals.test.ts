import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { checkMastersStay } from "../../plugin/update/cluster.js";
import { Deployment } from "../plugin/deployment.js";

describe("an update's blueprint", () => {
  const { pools, record, requested } = new Deployment({ master: 1, worker: 1 }).place("m1").cluster;

  it("must keep the masters", () => {
    const refusal = { code: "masters-dropped" };
    checkMastersStay({ pools, record, requested });
    assert.throws(() => checkMastersStay({ pools: pools.slice(1), record, requested }), refusal);
    assert.throws(() => checkMastersStay({ pools, record, requested: { ...requested, existing: true } }), refusal);
  });

  it("needs no masters where there were none", () => {
    checkMastersStay(new Deployment({ master: 0, worker: 1 }, { existing: true }).place("w1").cluster);
  });
});
