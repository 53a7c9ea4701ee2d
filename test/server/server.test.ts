import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { FastifyInstance, InjectOptions } from "fastify";
import { after, before, describe, it } from "mocha";
import { Authentication } from "../../server/auth/authentication.js";
import { Users } from "../../server/auth/users.js";
import { oidcOf, tlsOf } from "../../server/serve.js";
import { createServer } from "../../server/server.js";
import { Manager } from "../../orchestrator/manager/manager.js";
import { tarGz } from "./archives.js";

const BLUEPRINT = `
tosca_definitions_version: cloudify_dsl_1_5
imports: [cloudify/types/types.yaml]
inputs: {size: {type: integer, constraints: [{less_than: 10}]}}
node_templates: {thing: {type: cloudify.nodes.Root}}
`;

describe("the REST API", () => {
  let home: string;
  let manager: Manager;
  let app: FastifyInstance;
  const basic = (login: string) => ({ authorization: `Basic ${Buffer.from(login).toString("base64")}` });

  async function call(line: string, payload?: InjectOptions["payload"], headers = {}) {
    const [method, path] = line.split(" ") as ["GET", string];
    const type = Buffer.isBuffer(payload) ? "application/octet-stream" : "application/json";
    const all = { ...basic("admin:pass:word"), "content-type": type, ...headers };
    const { statusCode, body } = await app.inject({ method, url: `/api/v3.1${path}`, payload, headers: all });
    return { http: statusCode, ...(body ? JSON.parse(body) : {}) };
  }
  async function refusal(...request: Parameters<typeof call>) {
    const { http, error_code } = await call(...request);
    return `${http} ${error_code}`;
  }

  before(async () => {
    home = mkdtempSync(join(tmpdir(), "kubewright-api-"));
    manager = new Manager(home);
    await new Users(manager.settings).setBuiltInPassword("pass:word");
    app = await createServer(manager);
    assert.equal((await call("PUT /blueprints/b", tarGz({ "top/blueprint.yaml": BLUEPRINT }))).http, 201);
  });
  after(async () => {
    await app.close();
    await manager.close();
    rmSync(home, { recursive: true });
  });

  it("admits only admin, with the password, in the one tenant", async () => {
    for (const headers of [{ authorization: "" }, basic("admin:pass"), basic("root:pass:word")]) {
      assert.equal(await refusal("GET /secrets", undefined, headers), "401 unauthorized_error");
    }
    assert.equal(await refusal("GET /secrets", undefined, { tenant: "other" }), "403 forbidden_error");
    assert.doesNotMatch(JSON.stringify(manager.settings.get("serve/password")), /pass:word/);
  });

  it("refuses JSON that is nested too deep, and a secret that it could not give back as it came", async () => {
    const deep = `{"blueprint_id": "b", "inputs": {"size": ${"[".repeat(100_000)}${"]".repeat(100_000)}}}`;
    const { http, message } = await call("PUT /deployments/deep", deep);
    assert.deepEqual([http, /nested more than 64 deep/.test(message)], [400, true]);
    const json = { "content-type": "application/json" };
    const bodies = [
      Buffer.from('{"value": "\xff"}', "latin1"),
      '{"value": "\\ud800"}',
      { value: "x".repeat(2 ** 21 + 1) },
    ];
    for (const body of bodies) assert.match((await call("PUT /secrets/odd", body, json)).message, /UTF-8|2 MiB/);
    assert.equal((await call("GET /secrets/odd")).http, 404);
  });

  it("uninstalls only for the deployment's name, in the request or among cfy's parameters", async () => {
    await call("PUT /deployments/doomed", { blueprint_id: "b", inputs: { size: 1 } });
    const start = (more: object) =>
      call("POST /executions", { deployment_id: "doomed", workflow_id: "uninstall", ...more });
    for (const more of [{}, { confirm: "yes" }, { parameters: { confirm: "other" } }]) {
      const { http, problem } = await start(more);
      assert.deepEqual([http, problem.code, problem.losses.length], [400, "not-confirmed", 1]);
    }
    for (const more of [{ confirm: "doomed" }, { parameters: { confirm: "doomed" } }]) {
      assert.equal((await manager.executions.wait((await start(more)).id)).status, "terminated");
    }
    await call("DELETE /deployments/doomed");
  });

  it("says what is not offered, and ignores no option", async () => {
    assert.equal(await refusal("POST /plugins", "not JSON"), "501 not_implemented_error");
    const scheduled = { deployment_id: "d", workflow_id: "install", scheduled_time: "2030" };
    assert.match((await call("POST /executions", scheduled)).message, /scheduled_time is not offered/);
  });

  it("answers bad requests in Cloudify's shape, without quoting them", async () => {
    assert.equal(await refusal("GET /deployments/none"), "404 not_found_error");
    assert.equal(await refusal("PUT /secrets/a", { value: "" }), "400 bad_parameters_error");
    assert.equal(await refusal("GET /secrets?_size=-1"), "400 bad_parameters_error");
    assert.doesNotMatch(JSON.stringify(await call("PUT /secrets/a", '{"value": s3cret}')), /s3cret/);
    const create = (inputs: object) => refusal("PUT /deployments/bad", { blueprint_id: "b", inputs });
    assert.equal(await create({}), "400 missing_required_deployment_input_error");
    assert.equal(await create({ size: 1, other: 1 }), "400 unknown_deployment_input_error");
    assert.equal(await create({ size: 11 }), "400 constraint_error");
  });

  it("keeps an upload's main file and imports inside its folder", async () => {
    const archive = tarGz({ "top/blueprint.yaml": BLUEPRINT.replace("types.yaml]", "types.yaml, ../other.yaml]") });
    assert.equal(await refusal("PUT /blueprints/c", archive), "400 invalid_blueprint_error");
    const named = await call("PUT /blueprints/c?application_file_name=../top/blueprint.yaml", archive);
    assert.match(named.message, /top folder has no/);
  });

  it("filters, sorts, pages and projects lists, which hold no secret's value", async () => {
    for (const key of ["b", "c", "a"]) await call(`PUT /secrets/${key}`, { value: "s3cret" });
    const { items, metadata } = await call("GET /secrets?_sort=-key&_offset=1&_size=1&_include=key");
    assert.deepEqual([items, metadata.pagination], [[{ key: "b" }], { total: 3, size: 1, offset: 1 }]);
    assert.equal((await call("GET /secrets?key=a&key=c&is_hidden_value=False")).items.length, 2);
    assert.doesNotMatch(JSON.stringify(await call("GET /secrets")), /s3cret/);
  });

  it("has automatic heal off until asked, and again for a new deployment of the same name", async () => {
    const create = () => call("PUT /deployments/d", { blueprint_id: "b", inputs: { size: "3" } });
    const off = { http: 200, enabled: false, grace_seconds: 300 };
    assert.equal((await create()).inputs.size, 3);
    assert.deepEqual(await call("GET /deployments/d/auto-heal"), off);
    await call("PUT /deployments/d/auto-heal", { enabled: false, grace_seconds: 20 });
    await call("PUT /deployments/d/auto-heal", { enabled: true });
    assert.deepEqual(await call("GET /deployments/d/auto-heal"), { http: 200, enabled: true, grace_seconds: 20 });
    assert.match((await call("GET /events?deployment_id=d&_sort=-timestamp")).items[0].message, /Automatic heal is on/);
    assert.equal((await call("DELETE /deployments/d?force=False")).http, 204);
    await create();
    assert.deepEqual(await call("GET /deployments/d/auto-heal"), off);
  });
});

describe("the password", () => {
  it("may be guessed ten times a minute from one network, however the guesses are sent", async () => {
    let now = 0;
    const users = { find: () => undefined, verify: async (_: string, text: string) => text === "right" };
    const authentication = new Authentication({ users } as never, () => now);
    const attempt = (address: string, text: string) =>
      authentication.login({ ip: address }, "admin", text).then(
        () => "in",
        ({ code }) => code,
      );
    const guesses = await Promise.all(Array.from({ length: 12 }, (_, n) => attempt(`2001:db8::${n}`, "wrong")));
    assert.deepEqual(guesses, [...Array(10).fill("unauthorized"), "too-many-attempts", "too-many-attempts"]);
    assert.deepEqual(
      [await attempt("2001:db8::1", "right"), await attempt("192.0.2.1", "right")],
      ["too-many-attempts", "in"],
    );
    now = 60_001;
    assert.equal(await attempt("2001:db8::1", "right"), "in");
  });

  it("stops working as soon as another process replaces it", async () => {
    const settings = Object.assign(new Map<string, unknown>(), { keys: () => [] });
    const [server, command] = [new Users(settings), new Users(settings)];
    await command.setBuiltInPassword("old");
    assert.equal((await server.verify("admin", "old"))?.role, "admin");
    await command.setBuiltInPassword("new");
    assert.equal(await server.verify("admin", "old"), undefined);
  });
});

describe("the address of serve", () => {
  it("needs TLS unless it is loopback", async () => {
    for (const host of ["127.0.0.1", "::1", "localhost"]) assert.equal(await tlsOf({ host }), undefined);
    for (const host of ["0.0.0.0", "::", "", "192.0.2.1", "127.example.org"]) {
      await assert.rejects(tlsOf({ host }), { code: "tls-required" });
    }
    await assert.rejects(tlsOf({ host: "::1", tlsCert: "only.pem" }), { code: "tls-unusable" });
  });
});

describe("the options for OIDC", () => {
  const given = {
    oidcIssuer: "https://id.example.org",
    oidcClientId: "kw",
    publicUrl: "https://kw.example.org",
    oidcAdmins: ["ops"],
  };

  it("must be complete, and use TLS beyond loopback", () => {
    assert.equal(oidcOf({}), undefined);
    assert.equal(oidcOf(given)?.redirectUri.href, "https://kw.example.org/api/v3.1/oidc/callback");
    for (const name of Object.keys(given))
      assert.throws(() => oidcOf({ ...given, [name]: undefined }), { code: "bad-setting" });
    for (const url of ["http://id.example.org", "id.example.org"]) {
      assert.throws(() => oidcOf({ ...given, oidcIssuer: url }), { code: "tls-required" });
      assert.throws(() => oidcOf({ ...given, publicUrl: url }), { code: "tls-required" });
    }
  });
});
