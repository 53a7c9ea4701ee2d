import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { canRemove, type EtcdMember, etcdMemberOf, hasQuorum, parseMembers } from "../../plugin/kubeadm/etcd.js";
import { memberNamed } from "./deployment.js";

/** One letter a member: healthy, dead, or a learner. */
const membersLike = (letters: string) =>
  [...letters].map((letter) => ({ healthy: letter !== "d", learner: letter === "l" }) as EtcdMember);

describe("etcd", () => {
  it("has quorum while most voters are healthy", () => {
    const cases = {
      h: true,
      d: false,
      "": false,
      hd: false,
      hhd: true,
      hdd: false,
      hhdd: false,
      hhhdd: true,
      hl: true,
      hdl: false,
    };
    for (const [letters, expected] of Object.entries(cases))
      assert.equal(hasQuorum(membersLike(letters)), expected, letters);
  });

  it("can lose a member only if there is quorum before and after", () => {
    // The first one leaves.
    const cases = {
      h: false,
      hh: true,
      dh: false,
      dhh: true,
      hhd: false,
      hhh: true,
      ddh: false,
      ddhhh: true,
      hhhdd: false,
      hhhhd: true,
      lh: true,
      hl: false,
    };
    for (const [letters, expected] of Object.entries(cases)) {
      const members = membersLike(letters);
      assert.equal(canRemove(members, members[0]), expected, letters);
    }
  });

  const listed = parseMembers(`f1e2d3c4b5a69788, started, m1, https://192.0.2.1:2380, https://192.0.2.1:2379, false
2b, started, m11, https://192.0.2.11:2380, https://192.0.2.11:2379, false
3c, unstarted, , https://[2001:db8::3]:2380, , true
https://192.0.2.1:2379 is healthy: successfully committed proposal: took = 9ms
https://192.0.2.11:2379 is unhealthy: failed to commit proposal: context deadline exceeded
Error: unhealthy cluster`);

  it("is read from etcdctl with whole ids, dead members and learners that never started", () => {
    assert.deepEqual(
      listed.map(({ id, name, healthy, learner }) => [id, name, healthy, learner]),
      [
        ["f1e2d3c4b5a69788", "m1", true, false],
        ["2b", "m11", false, false],
        ["3c", "", false, true],
      ],
    );
  });

  it("knows a master's member by its address, not its name", () => {
    assert.equal(etcdMemberOf(listed, memberNamed("m1", "master", 11))?.id, "2b");
    assert.equal(etcdMemberOf(listed, { ...memberNamed("m3", "master"), nodeAddress: "2001:db8::3" })?.id, "3c");
    assert.equal(etcdMemberOf(listed, memberNamed("m1", "master", 2)), undefined);
  });
});
