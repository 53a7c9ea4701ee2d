import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { awaitEndpoint } from "../../plugin/health/endpoint.js";
import { Deployment } from "./deployment.js";

describe("the endpoint's check before a reset", () => {
  const check = (seconds: number, ...codes: number[]) => {
    const deployment = new Deployment({ master: 1, worker: 1 });
    deployment.record.endpoint = { host: "192.0.2.100", port: 6443 };
    const node = deployment.node("w1");
    node.host.attempt = () => Promise.resolve({ code: codes.shift() ?? 0, stdout: "", stderr: "no route" });
    return awaitEndpoint(node, seconds);
  };

  it("refuses while the endpoint is silent", () =>
    assert.rejects(check(0, 7), { code: "endpoint-unreachable", message: /192\.0\.2\.100:6443.*no route/ }));

  it("waits for it, and tells whether it was away", async () => {
    assert.deepEqual(await check(30, 7, 0), { wasAway: true });
    assert.deepEqual(await check(30, 0), { wasAway: false });
  });
});
