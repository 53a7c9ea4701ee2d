import assert from "node:assert/strict";
import { assignMachines, type RestoreState } from "../../plugin/restore/assignments.js";
import type { Inspection } from "../../plugin/restore/inspect.js";
import type { Member, Role } from "../../plugin/cluster/record.js";
import type { Pool } from "../../plugin/cluster/pools.js";

const blank: Inspection = { membership: "outside", joinedAt: 0, version: "", hasData: false, hasQuorum: false };
const node = (role: Role, more: Partial<Inspection> = {}): Inspection => ({
  ...blank,
  marker: { format: 1, cluster: "ours", deployment: "prod", role, pool: `${role}s`, network: "routed" },
  membership: "member",
  joinedAt: 50,
  version: "1.33.4",
  ...more,
});

interface Given {
  /** Names that start with m are listed as masters, the others as workers. Null is a machine that is gone. */
  machines: Record<string, Inspection | null>;
  counts: [masters: number, workers: number];
  assigned?: Record<string, string>;
  replaced?: string[];
  from?: RestoreState["from"];
}

function assign({ machines, counts, assigned = {}, replaced = [], from = { takenAt: 100 } }: Given): string {
  const pools = (["master", "worker"] as const).map((role, index) => ({
    name: `${role}s`,
    role,
    machines: Object.keys(machines).flatMap((address) => (address[0] === role[0] ? [{ address }] : [])),
    hosts: Array.from({ length: counts[index]! }, (_, n) => ({ id: `${role}${n}` })),
  })) as Pool[];
  const member = (address: string): Member => ({ address }) as Member;
  const record = {
    id: "ours",
    version: "1.33.4",
    machines: Object.fromEntries(Object.entries(assigned).map(([id, address]) => [id, member(address)])),
    replaced: replaced.map(member),
  };
  const inspections = new Map(
    Object.entries(machines).flatMap(([name, found]) => (found ? [[name, found] as const] : [])),
  );
  const { assignments, firstMaster } = assignMachines({ pools, record, inspections, from });
  return assignments.map((each) => `${each.address} ${each.action}${each === firstMaster ? " first" : ""}`).join(", ");
}

describe("assigning machines in a restore", () => {
  it("passes over a dead master, and takes running workers before spares", () => {
    const machines = { m1: null, m2: blank, w1: blank, w2: node("worker") };
    assert.equal(assign({ machines, counts: [1, 1] }), "m2 new first, w2 keep");
  });

  it("starts from the surviving master, gives one Host the spare, and leaves the other vacant", () => {
    const machines = { m1: null, m2: null, m3: node("master"), m4: blank };
    const assigned = { master0: "m1", master1: "m2", master2: "m3" };
    const actions = assign({ machines, counts: [3, 0], assigned, from: { survivor: "m3" } });
    assert.equal(actions, "m4 new, m2 vacant, m3 keep first");
  });

  it("resets every master for a backup, and the workers that it cannot know or serve", () => {
    const machines = {
      m1: node("master"),
      m2: node("master"),
      w1: node("worker", { joinedAt: 101 }),
      w2: node("worker", { version: "1.33.10" }),
      w3: node("worker", { membership: "half-joined" }),
      w4: node("master"),
    };
    const actions = "m1 reset first, m2 reset, w1 reset, w2 reset, w3 reset, w4 reset";
    assert.equal(assign({ machines, counts: [2, 4] }), actions);
  });

  it("never resets a node of another cluster, which is left to preflight to refuse", () => {
    const foreign = node("master", { marker: { ...node("master").marker!, cluster: "theirs" } });
    assert.equal(assign({ machines: { m1: foreign }, counts: [1, 0] }), "m1 new first");
  });

  it("does not take back a replaced master that still holds its data", () => {
    assert.equal(
      assign({ machines: { m1: node("master"), m2: blank }, counts: [1, 0], replaced: ["m1"] }),
      "m2 new first",
    );
  });

  it("refuses to leave a running node out, or to go without a master", () => {
    const both = { m1: node("master"), m2: node("master") };
    assert.throws(() => assign({ machines: both, counts: [1, 0] }), { code: "nodes-left-out", message: /count to 2/ });
    assert.throws(() => assign({ machines: { m1: null }, counts: [1, 0] }), { code: "no-spare" });
    assert.throws(
      () => assign({ machines: { m1: null }, counts: [1, 0], assigned: { master0: "m1" } }),
      /No machine of/,
    );
  });
});
