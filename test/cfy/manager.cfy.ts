import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, before, describe, it } from "mocha";
import { ManagerSecrets } from "../../plugin/secrets/manager.js";
import { fails, ROOT, succeeds, until, Workplace, type Running } from "./cloudify.js";

const DISPATCH = `
import json, sys
from cloudify.dispatch import dispatch
dispatch(json.loads(sys.argv[1]), **json.loads(sys.argv[2]))
`;

describe("the bridge, called by Cloudify's dispatcher against a stand-in for a manager", () => {
  const node = { id: "base", type_hierarchy: ["test.Part"], properties: { greeting: "hello" }, relationships: [] };
  const instance = { id: "base_1", node_id: "base", version: 1, runtime_properties: {}, relationships: [] };
  const execution = { id: "e", status: "started", parameters: {} };
  const [secrets, logs]: [unknown[], string[]] = [[], []];
  let place: Workplace;
  let server: Server;
  let port: number;
  let certificate: string;

  function answer(route: string, body: string): [number, unknown] {
    if (route.endsWith("/blueprints/default_tenant/b/act.js")) {
      return [200, readFileSync(join(ROOT, "test/cfy/fixtures/small/act.js"), "utf8")];
    }
    switch (route.replace("/api/v3.1", "")) {
      case "GET /blueprints/b":
        return [200, { visibility: "tenant" }];
      case "GET /nodes":
        return [200, { items: [node], metadata: { pagination: { total: 1, size: 1, offset: 0 } } }];
      case "GET /executions/e":
        return [200, execution];
      case "GET /node-instances/base_1":
        return [200, instance];
      case "PATCH /node-instances/base_1":
        // Somebody else gets in before the first write.
        if (instance.version === 1) Object.assign(instance, { version: 2, runtime_properties: { other: true } });
        if (JSON.parse(body).version !== instance.version)
          return [409, { message: "stale", error_code: "conflict_error" }];
        return [200, Object.assign(instance, JSON.parse(body), { version: instance.version + 1 })];
      case "PUT /secrets/made_by_operation":
        return [200, { n: secrets.push(JSON.parse(body)) }];
      case "POST /events":
        return [201, { n: logs.push(body) }];
      default:
        return [404, { message: route, error_code: "not_found_error" }];
    }
  }

  function dispatch(inputs: object): Running {
    const context = {
      ...{ type: "operation", task_name: "kubewright_bridge.tasks.run", task_target: "cloudify.management" },
      ...{ blueprint_id: "b", deployment_id: "d", execution_id: "e", workflow_id: "install" },
      ...{ node_id: "base_1", node_name: "base", operation: { name: "create", retry_number: 0 } },
      ...{ tenant: { name: "default_tenant" }, execution_token: "t0ken", rest_host: ["127.0.0.1"], rest_port: port },
    };
    return place.run(
      "python",
      ["-c", DISPATCH, JSON.stringify(context), JSON.stringify({ script: "act.js", ...inputs })],
      {
        LOCAL_REST_CERT_FILE: certificate,
        MANAGER_FILE_SERVER_URL: `https://127.0.0.1:${port}/resources`,
      },
    );
  }

  before(async () => {
    place = new Workplace();
    certificate = join(place.folder, "cert.pem");
    const key = join(place.folder, "key.pem");
    const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=manager -addext subjectAltName=IP:127.0.0.1";
    await succeeds(place.run("openssl", [...request.split(" "), "-keyout", key, "-out", certificate]));
    server = createServer({ cert: readFileSync(certificate), key: readFileSync(key) }, async (req, res) => {
      const body = await text(req);
      const route = `${req.method} ${req.url!.split("?")[0]}`;
      const [status, reply] = req.headers["execution-token"] === "t0ken" ? answer(route, body) : [401, {}];
      res.writeHead(status).end(typeof reply === "string" ? reply : JSON.stringify(reply));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    port = (server.address() as AddressInfo).port;
  });
  after(async () => {
    server.close().closeAllConnections();
    await place.close();
  });

  it("fetches the script, logs, stores a secret over verified TLS, and survives a version conflict", async () => {
    await succeeds(dispatch({ act: "create" }));
    assert.match(logs.join(), /the base says hello/);
    assert.deepEqual(secrets, [{ value: "s3cret-value", is_hidden_value: true }]);
    assert.deepEqual(instance.runtime_properties, { other: true, said: "hello" });
  });

  it("sends no secret to a manager that it cannot verify", async () => {
    const client = new ManagerSecrets({ urls: [`https://127.0.0.1:${port}`], tenant: "t", executionToken: "t0ken" });
    await assert.rejects(client.set("made_by_operation", "x"), { code: "manager-untrusted" });
  });

  it("aborts the operation when the execution is cancelled", async () => {
    const file = join(place.folder, "waiting");
    const running = dispatch({ act: "wait", file });
    await until("the operation runs", () => existsSync(file));
    execution.status = "cancelling";
    assert.match(await fails(running), /The execution was cancelled/);
    assert.ok(existsSync(`${file}.aborted`));
  });
});
