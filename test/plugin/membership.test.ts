import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { readMembership } from "../../plugin/kubeadm/membership.js";
import { Deployment } from "./deployment.js";

describe("a machine of a cluster that has no CA yet", () => {
  const ca = `file ca.crt ${Buffer.from("-----END CERTIFICATE-----").toString("base64")}`;
  const marker = (cluster: string) =>
    `marker ${JSON.stringify({ format: 1, cluster, deployment: "d", role: "master", pool: "masters", network: "none" })}`;
  const read = (...output: string[]) => {
    const deployment = new Deployment({ master: 1, worker: 0 });
    deployment.record.id = "ours";
    const node = deployment.node("m1");
    node.host.run = () => Promise.resolve(output.join("\n"));
    return readMembership(node);
  };

  it("is ours with our marker, or while it is empty", async () => {
    assert.equal(await read("half-joined", marker("ours"), ca), "half-joined");
    assert.equal(await read("outside"), "outside");
  });

  it("is refused with another cluster's marker", () =>
    assert.rejects(read("member", marker("theirs"), ca), { code: "foreign-cluster", message: /theirs/ }));

  it("is refused with a CA and no marker", () => assert.rejects(read("half-joined", ca), { code: "foreign-cluster" }));
});
