import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { hostSpec } from "../../plugin/kubeadm/host-spec.js";
import { Deployment } from "../plugin/deployment.js";

describe("the addresses that bypass the proxy", () => {
  it("include the hosts of external etcd", () => {
    const external_etcd = { endpoints: ["http://etcd.test:2379", "http://[2001:db8::5]:2379"] };
    const { cluster, pool } = new Deployment({ master: 1, worker: 0 }, { external_etcd }).node("m1");
    assert.deepEqual(hostSpec(cluster, pool).clusterAddresses, ["192.0.2.1", "2001:db8::5", "etcd.test"]);
  });
});
