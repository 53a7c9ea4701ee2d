import assert from "node:assert/strict";
import { describe, it } from "mocha";
import type { Context } from "../../plugin/context.js";
import { type Host, hostFor } from "../../plugin/ssh/host.js";
import { checkMastersStay } from "../../plugin/update/cluster.js";
import { canUpdate, checkSomeMemberAnswers } from "../../plugin/update/turn.js";
import { Deployment } from "../plugin/deployment.js";

describe("an update's blueprint", () => {
  const { pools, record, requested } = new Deployment({ master: 1, worker: 1 }).node("m1").cluster;

  it("must keep the masters", () => {
    const refusal = { code: "masters-dropped" };
    checkMastersStay({ pools, record, requested });
    assert.throws(() => checkMastersStay({ pools: pools.slice(1), record, requested }), refusal);
    assert.throws(() => checkMastersStay({ pools, record, requested: { ...requested, existing: true } }), refusal);
  });

  it("needs no masters where there were none", () => {
    checkMastersStay(new Deployment({ master: 0, worker: 1 }, { existing: true }).node("w1").cluster);
  });
});

describe("an update's machines", () => {
  function clusterWhere(answering: string) {
    const { cluster } = new Deployment({ master: 1, worker: 9 }).node("m1");
    cluster.host = (address) => ({ probe: async () => (address === answering ? undefined : "no route") }) as Host;
    return cluster;
  }

  it("may be silent, but not all of them", async () => {
    await checkSomeMemberAnswers(clusterWhere("192.0.2.10"));
    await assert.rejects(checkSomeMemberAnswers(clusterWhere("none")), { code: "ssh-unreachable" });
  });

  it("are not skipped for a fault in the credentials", async () => {
    const node = new Deployment({ master: 1, worker: 0 }).node("m1");
    const ctx = { secrets: { get: async () => undefined }, signal: new AbortController().signal } as unknown as Context;
    // The credential is read before any connection is opened.
    const host = hostFor(ctx, { address: "192.0.2.1", ssh: { key_secret: "gone", config_file: "none" } });
    await assert.rejects(canUpdate({ ...node, host }), { code: "ssh-credential-missing" });
  });
});
