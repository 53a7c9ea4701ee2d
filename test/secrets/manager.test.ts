import assert from "node:assert/strict";
import { inspect } from "node:util";
import { after, afterEach, before, describe, it } from "mocha";
import type Nock from "nock";
import { ManagerSecrets } from "../../bridge/secrets/manager.js";

const [FIRST, SECOND] = ["https://127.0.0.1:1", "https://127.0.0.1:2"];
const KEY = "/api/v3.1/secrets/key";

describe("the manager's secrets client", () => {
  let nock: typeof Nock;
  const client = (urls = [FIRST], timeoutMs = 30_000) =>
    new ManagerSecrets({ urls, tenant: "team", executionToken: "t0ken" }, { timeoutMs, pausesMs: [0, 0] });
  const manager = (url = FIRST) => nock(url, { reqheaders: { Tenant: "team", "Execution-Token": "t0ken" } });

  // Loading nock intercepts the whole process, which other tests must not notice.
  before(async () => {
    nock = (await import("nock")).default;
    if (!nock.isActive()) nock.activate();
  });
  afterEach(() => {
    const pending = nock.pendingMocks();
    nock.abortPendingRequests();
    nock.cleanAll();
    assert.deepEqual(pending, []);
  });
  after(() => nock.restore());

  it("reads with the execution's token and tenant, and takes a missing key calmly", async () => {
    manager().get(KEY).reply(200, { value: "v" }).get(KEY).reply(404).delete(KEY).reply(404);
    assert.deepEqual([await client().get("key"), await client().get("key")], ["v", undefined]);
    await client().delete("key");
  });

  it("hides a secret that it creates, and one that it replaces", async () => {
    const body = { value: "v", is_hidden_value: true };
    manager().put(KEY, body).reply(409).patch(KEY, body).reply(200, {});
    await client().set("key", "v");
  });

  it("leaves the cluster's address visible", async () => {
    manager().put("/api/v3.1/secrets/a_kubernetes_master_ip", { value: "v", is_hidden_value: false }).reply(200, {});
    await client().set("a_kubernetes_master_ip", "v");
  });

  it("names secret_prefix when a name is one that the manager refuses", async () => {
    for (const key of ["1st_kubeconfig", "_kubeconfig", "a b", "a/../b"])
      await assert.rejects(client().get(key), { code: "bad-secret-name", message: /secret_prefix/ });
  });

  it("does not create over an existing secret", async () => {
    manager().put(KEY, { value: "v", is_hidden_value: true }).reply(409);
    assert.equal(await client().create("key", "v"), false);
  });

  it("recognises its own creation when the answer was lost", async () => {
    manager().put(KEY).reply(504).put(KEY).reply(409).get(KEY).reply(200, { value: "v" });
    assert.equal(await client().create("key", "v"), true);
  });

  it("turns to the next manager after a fault that can pass", async () => {
    manager().get(KEY).replyWithError("socket hang up").get(KEY).reply(200, { value: "v" });
    manager(SECOND).get(KEY).reply(503);
    assert.equal(await client([FIRST, SECOND]).get("key"), "v");
  });

  it("asks for a retry of the operation when the manager stays away", async () => {
    manager().get(KEY).times(3).reply(502);
    await assert.rejects(client().get("key"), { name: "Retry", message: /HTTP 502/ });
  });

  it("gives up on a manager that does not answer", async () => {
    manager().get(KEY).times(3).optionally().delay(600_000).reply(200, { value: "late" });
    await assert.rejects(client([FIRST], 20).get("key"), { name: "Retry", message: /timeout/ });
  });

  it("does not repeat a refusal or follow a redirect, and tells neither token nor value", async () => {
    manager().put(KEY).reply(403, { error_code: "forbidden_error", message: "s3cret" });
    const error = await client()
      .set("key", "s3cret")
      .catch((cause: unknown) => cause);
    assert.match(inspect(error), /HTTP 403 \(forbidden_error\)/);
    assert.doesNotMatch(inspect(error, { depth: null }), /s3cret|t0ken/);
    manager().get(KEY).reply(302, "", { Location: SECOND });
    await assert.rejects(client().get("key"), { code: "manager-refused" });
  });

  it("does not take a hidden value for an empty one", async () => {
    manager().get(KEY).reply(200, { value: "", is_hidden_value: true, created_by: "ada" });
    await assert.rejects(client().get("key"), { code: "secret-hidden", message: /as ada/ });
  });

  it("lists page after page", async () => {
    for (const [offset, keys] of [
      [0, ["a", "b"]],
      [2, ["c"]],
    ] as const) {
      manager()
        .get("/api/v3.1/secrets")
        .query((query) => query._offset === String(offset))
        .reply(200, { items: keys.map((key) => ({ key })), metadata: { pagination: { total: 3 } } });
    }
    assert.deepEqual(await client().keys(), ["a", "b", "c"]);
  });
});
