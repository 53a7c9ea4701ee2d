import assert from "node:assert/strict";
import { describe, it } from "mocha";
import type { ClusterNode } from "../../plugin/cluster/cluster.js";
import { identify } from "../../plugin/host/checks/identity.js";
import { masterSans } from "../../plugin/kubeadm/config.js";
import { factsOf, specWith } from "./fixture.js";

describe("a machine that is listed by an alias", () => {
  const facts = factsOf(1, "address 2: eth0 inet 192.0.2.1/24", "address 3: eth1 inet 198.51.100.1/24");
  const member = (sshHost: string) => identify({ address: "rack1", ssh: {} }, { ...facts, sshHost }, specWith());

  it("takes its HostName for its node address", () => {
    assert.equal(member("198.51.100.1").nodeAddress, "198.51.100.1");
  });

  it("has its HostName in the API certificate", () => {
    for (const name of ["api.example.test", "203.0.113.9", "2001:db8::9"]) {
      assert.deepEqual(masterSans({ member: member(name) } as ClusterNode), ["node1", "192.0.2.1", "rack1", name]);
    }
  });
});
