import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { judgeLease, type Lease, REVISION, secondsLeft, takenLease } from "../../plugin/kubernetes/lease.js";

const T = Date.parse("2030-01-01T00:00:00Z");
const LATER = T + 121_000;
const take = (execution: string, at = T, from?: Lease, changes = true): Lease =>
  takenLease(from, { execution, identity: "scale by ada@laptop", changes }, at);
const released = (lease: Lease): Lease => ({ ...lease, spec: { ...lease.spec, holderIdentity: undefined } });
const adopted = (lease: Lease) => ({ revisions: [], seen: lease.metadata.annotations?.[REVISION] });

describe("the cluster's Lease", () => {
  const ada = { revisions: ["a1"] };
  const stranger = { revisions: ["b1"] };

  it("is free where there is none", () => assert.equal(judgeLease(undefined, stranger, T), "free"));

  it("is held against others for two minutes, after which they are out of date", () => {
    assert.equal(secondsLeft(take("a1"), T + 30_000), 90);
    assert.equal(judgeLease(take("a1"), stranger, T + 119_000), "held");
    assert.equal(judgeLease(take("a1"), stranger, LATER), "outdated");
    assert.equal(judgeLease(released(take("a1")), stranger, T), "outdated");
  });

  it("does not lock out the state whose own execution crashed with it", () => {
    for (const now of [T, LATER]) assert.equal(judgeLease(take("a1"), ada, now), "free");
  });

  it("is free for a state that has adopted its revision, until that execution is resumed", () => {
    const first = take("a1");
    assert.equal(judgeLease(first, adopted(first), LATER), "free");
    const resumed = take("a1", LATER, first);
    assert.equal(judgeLease(resumed, adopted(first), LATER), "held");
    assert.equal(judgeLease(released(resumed), adopted(first), LATER), "outdated");
  });

  it("keeps others out during an adopt, but leaves them up to date", () => {
    for (const before of [undefined, released(take("a1"))]) {
      const adopting = take("b1", LATER, before, false);
      assert.equal(judgeLease(adopting, ada, LATER), "held");
      assert.equal(judgeLease(released(adopting), ada, LATER), "free");
    }
  });

  it("is written over the version that was read, with a time in microseconds", () => {
    const { metadata, spec } = take("a1", T, { metadata: { resourceVersion: "7" }, spec: {} });
    assert.deepEqual([metadata.resourceVersion, spec.renewTime], ["7", "2030-01-01T00:00:00.000000Z"]);
  });
});
