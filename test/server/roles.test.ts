import assert from "node:assert/strict";
import { mkdirSync, readFileSync, renameSync, rmdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "mocha";
import { claimIn } from "../../server/auth/oidc.js";
import { covers, ROLES, type Role } from "../../server/auth/roles.js";
import { Tokens } from "../../server/auth/tokens.js";
import { Users } from "../../server/auth/users.js";
import { API, createServer } from "../../server/server.js";
import { blueprint, untilAborted } from "../engine/fixture.js";
import { PASSWORD, Team } from "./team.js";

/** Every route that is not for admins alone. A new one must be added here on purpose. */
const OPEN = {
  anyone: `GET / /new /new/* /deployments/* /executions/* /secrets /users /webhooks /audit /account
    /assets/main.js /assets/main.css /assets/icon.svg ~/session POST ~/session`,
  viewer: `GET /api/version /metrics ~/version ~/status ~/maintenance ~/managers ~/brokers ~/db-nodes ~/provider/context
    ~/config ~/blueprints ~/blueprints/:id ~/blueprints/:id/input-schema ~/shipped-blueprints ~/deployments
    ~/deployments/:id ~/deployments/:id/outputs ~/deployments/:id/capabilities ~/deployments/:id/status
    ~/deployments/:id/auto-heal ~/deployments/:id/decisions ~/cluster-statuses ~/nodes ~/node-instances
    ~/node-instances/:id ~/executions ~/executions/:id ~/events ~/stream ~/api-tokens
    POST ~/api-tokens PUT ~/session/password DELETE ~/session ~/api-tokens/:id`,
  operator: "POST ~/executions ~/executions/:id ~/workflow-plans PUT ~/deployments/:id/auto-heal",
};

function expectedRoles(): Map<string, string> {
  const roles = new Map<string, string>();
  for (const [role, text] of Object.entries(OPEN)) {
    let method = "";
    for (const word of text.split(/\s+/)) {
      if (/^[A-Z]/.test(word)) method = word;
      else roles.set(`${method} ${word.replace("~", API)}`, role);
    }
  }
  return roles;
}

describe("roles", () => {
  const team = new Team();

  it("admit to each route exactly those who should be", async () => {
    const expected = expectedRoles();
    assert.deepEqual(
      [...expected.keys()].filter((route) => !team.app.roles.has(route)),
      [],
    );
    for (const route of team.app.roles.keys()) {
      const [method, path] = route.split(" ") as ["GET", string];
      const needed = expected.get(route.replace("HEAD", "GET")) ?? "admin";
      for (const role of [undefined, ...ROLES]) {
        const headers = role && { authorization: `Bearer ${team.tokens[role]}` };
        const url = path.replace(/:id|\*/, "nothing");
        const response = await team.app.inject({ method, url, headers, payloadAsStream: true });
        response.stream().destroy();
        const admitted = needed === "anyone" || (role && covers(role, needed as Role));
        // Making a token is refused to a token, whatever its role.
        const wanted = !admitted ? (role ? 403 : 401) : route === `POST ${API}/api-tokens` ? 403 : "admitted";
        const { statusCode } = response;
        assert.equal(statusCode === 401 || statusCode === 403 ? statusCode : "admitted", wanted, `${route} as ${role}`);
      }
    }
  });

  it("must be declared for a route to be registered", async () => {
    const app = await createServer(team.engine.manager);
    assert.throws(() => app.get("/forgotten", () => "open"), /declares no role/);
    await app.close();
  });

  it("let an operator run the everyday workflows, and name who did", async () => {
    const runs = {
      scale: { scalable_entity_name: "pool" },
      heal: {},
      upgrade: { version: "1.34.3" },
      maintain: { reboot: true, machines: ["fd00::1"] },
    };
    for (const [workflow, parameters] of Object.entries(runs)) {
      const { status, created_by } = await team.run("operator", workflow, parameters);
      assert.deepEqual([status, created_by], ["terminated", "oidc:operator"], workflow);
    }
  });

  it("keep commands, scripts, paths, secrets, inputs and credentials from an operator's workflows", async () => {
    const refused: [string, object][] = [
      ["maintain", { command: "id" }],
      ["maintain", { operation_kwargs: { command: "id" } }],
      ["maintain", { machines: [{ get_secret: "kubeconfig" }] }],
      ["maintain", { machines: "[{get_secret: kubeconfig}]" }],
      ["upgrade", { operation: "kubeadm.issue_kubeconfig" }],
      ["upgrade", { version: { get_secret: "kubeconfig" } }],
      ["upgrade", { version: "$(id)" }],
      ["backup", { file: "elsewhere" }],
      ["backup", { passphrase_secret: "known" }],
      ["start", { operation_parms: { script_path: "other.sh" } }],
      ["install", { script: "other.ts" }],
      ["execute_operation", { operation: "test.patch" }],
      ["update", {}],
      ["issue_kubeconfig", {}],
      ["restore", {}],
      ["trust", {}],
      ["k8s--adopt", {}],
      ["status", { anything: 1 }],
    ];
    team.engine.trace = [];
    for (const [workflow_id, parameters] of refused) {
      const started = await team.run("operator", workflow_id, parameters, {
        allow_custom_parameters: true,
        confirm: "d",
      });
      const planned = await team.call("operator", "POST /workflow-plans", {
        deployment_id: "d",
        workflow_id,
        parameters,
      });
      assert.deepEqual([started.http, planned.http], [403, 403], `${workflow_id} ${JSON.stringify(parameters)}`);
    }
    assert.deepEqual(team.engine.trace, []);
  });

  it("let an operator resume only what an operator could have started", async () => {
    team.engine.on["hub.maintain"] = team.engine.on["app.create"] = () => Promise.reject(new Error("It broke."));
    const cases: [string, object, number][] = [
      ["maintain", { command: "id" }, 403],
      ["maintain", { reboot: true }, 200],
      ["scale", { scalable_entity_name: "pool" }, 200],
    ];
    for (const [workflow, parameters, http] of cases) {
      const { id, status } = await team.run("admin", workflow, parameters);
      const resumed = await team.call("operator", `POST /executions/${id}`, { action: "resume" });
      assert.deepEqual([status, resumed.http], ["failed", http], resumed.message);
      await team.engine.manager.executions.wait(id);
    }
    team.engine.on = {};
  });

  it("show a maintenance command to admins alone", async () => {
    const { id } = await team.run("admin", "maintain", { command: "login s3cret" });
    for (const path of ["/executions", `/executions/${id}`]) {
      const answers = await Promise.all(ROLES.map((role) => team.call(role, `GET ${path}`)));
      assert.deepEqual(
        answers.map((answer) => JSON.stringify(answer).includes("s3cret")),
        [false, false, true],
      );
    }
  });

  it("let an operator cancel only what an operator could have started", async () => {
    const { manager, on } = team.engine;
    on["hub.maintain"] = untilAborted;
    for (const [parameters, http] of [
      [{ command: "id" }, 403],
      [{ reboot: true }, 200],
    ] as const) {
      const { id } = await manager.executions.start("d", "maintain", { parameters });
      assert.equal((await team.call("operator", `POST /executions/${id}`, { action: "force-cancel" })).http, http);
      if (http === 403) manager.executions.cancel(id);
      await manager.executions.wait(id);
    }
    delete on["hub.maintain"];
  });

  it("show lower roles no value that an admin gave, unless it is known to be harmless", async () => {
    const { engine } = team;
    const pin = { get_input: "pin" };
    const base = blueprint() as Record<string, object>;
    const rotate = {
      mapping: "default_workflows.cloudify.plugins.workflows.install",
      parameters: { code: { default: "x7301" } },
    };
    const document = {
      ...base,
      inputs: { ...base.inputs, pin: { default: 730100 }, worker_count: { default: 4 } },
      node_templates: { ...base.node_templates, hub: { type: "Thing", properties: { setting: pin } } },
      outputs: { pin: { value: pin } },
      capabilities: { pin: { value: pin } },
      workflows: { rotate },
    };
    await engine.upload(document, "private");
    engine.manager.deployments.create("p", { blueprintId: "private", inputs: { pin: 730199 } });
    engine.on["hub.create"] = (ctx) =>
      ctx.updateTarget(ctx.instance.id, (properties) => void (properties.made = "x7301"));
    await engine.ended(engine.manager.executions.start("p", "rotate", { parameters: { code: "y7301" } }));
    const paths = [
      "blueprints/private",
      "deployments/p",
      "deployments/p/outputs",
      "deployments/p/capabilities",
      "nodes",
      "node-instances",
      "executions",
    ];
    for (const path of paths) {
      const sees = async (role: string) =>
        /[xy]7301|7301(00|99)[,}]/.test(JSON.stringify(await team.call(role, `GET /${path}`)));
      assert.deepEqual([await sees("admin"), await sees("operator"), await sees("viewer")], [true, false, false], path);
    }
    assert.equal((await team.call("viewer", "GET /deployments/p")).inputs.worker_count, 4);
  });

  it("give an operator's backup the server's folder and passphrase, and plan it without an execution", async () => {
    const { manager, on } = team.engine;
    on["hub.backup"] = ({ inputs, logger }) => logger.info(`${inputs.plan} ${inputs.file} ${inputs.passphrase_secret}`);
    assert.equal((await team.run("operator", "backup")).problem.code, "missing-secret");
    manager.secrets.create("backup_passphrase", "long and random");
    const before = manager.executions.list().length;
    const { steps } = await team.call("operator", "POST /workflow-plans", {
      deployment_id: "d",
      workflow_id: "backup",
    });
    assert.deepEqual(
      [steps, manager.executions.list().length],
      [[`true ${manager.home}/backups/ backup_passphrase`], before],
    );
    assert.equal((await team.run("operator", "backup")).parameters.operation_kwargs.file, `${manager.home}/backups/`);
    const { operation_kwargs } = (await team.run("admin", "backup", { file: "own.kwb" })).parameters;
    assert.deepEqual(operation_kwargs, { file: "own.kwb", passphrase_secret: "backup_passphrase" });
  });
});

describe("users and tokens", () => {
  const team = new Team();
  const ada = `ada:${PASSWORD}`;
  const mayOperate = async (who: string) =>
    (await team.call(who, "PUT /deployments/d/auto-heal", { enabled: false })).http;

  it("refuses a weak password, a bad or taken name, and any harm to admin", async () => {
    const attempts = [
      team.call("admin", "PUT /accounts/bob", { role: "viewer", password: "short" }),
      team.call("admin", "PUT /accounts/oidc:bob", { role: "viewer", password: PASSWORD }),
      team.call("admin", "PUT /accounts/admin", { role: "viewer", password: PASSWORD }),
      team.call("admin", "PUT /accounts/bob", { role: "root", password: PASSWORD }),
      team.call("admin", "PATCH /accounts/admin", { role: "viewer" }),
      team.call("admin", "DELETE /accounts/admin"),
    ];
    assert.deepEqual(
      (await Promise.all(attempts)).map(({ http }) => http),
      [400, 400, 409, 400, 400, 400],
    );
    assert.equal((await attempts[3]).message, "role must be one of viewer, operator, admin.");
  });

  it("gives a token no more than its user has, for no longer than the user exists", async () => {
    await team.call("admin", "PUT /accounts/ada", { role: "operator", password: PASSWORD });
    assert.equal((await team.call(ada, "POST /api-tokens", { name: "ci", role: "admin" })).http, 403);
    const { value } = await team.call(ada, "POST /api-tokens", { name: "ci" });
    assert.equal(await mayOperate(value), 200);
    const asCfy = await team.app.inject({ url: `${API}/deployments`, headers: { "authentication-token": value } });
    assert.equal(asCfy.statusCode, 200);
    await team.call("admin", "PATCH /accounts/ada", { role: "viewer" });
    assert.equal(await mayOperate(value), 403);
    await team.call("admin", "DELETE /accounts/ada");
    await team.call("admin", "PUT /accounts/ada", { role: "operator", password: PASSWORD });
    assert.equal(await mayOperate(value), 401);
  });

  it("lets only its user or an admin see and revoke a token, and stores none", async () => {
    const { id, value } = await team.call(ada, "POST /api-tokens", { name: "mine" });
    const { settings } = team.engine.manager;
    assert.equal(JSON.stringify(settings.keys("").map((key) => [key, settings.get(key)])).includes(value), false);
    assert.deepEqual((await team.call("viewer", "GET /api-tokens?_include=name")).items, [{ name: "viewer" }]);
    assert.equal((await team.call("operator", `DELETE /api-tokens/${id}`)).http, 404);
    assert.equal((await team.call("admin", `DELETE /api-tokens/${id}`)).http, 204);
    assert.equal(await mayOperate(value), 401);
  });

  it("keeps a viewer's token from revoking a stronger one of the same user", async () => {
    const strong = await team.call(ada, "POST /api-tokens", { name: "strong" });
    const weak = await team.call(ada, "POST /api-tokens", { name: "weak", role: "viewer" });
    assert.equal((await team.call(weak.value, `DELETE /api-tokens/${strong.id}`)).http, 404);
    assert.equal(await mayOperate(strong.value), 200);
  });

  it("closes the stream of a token that is revoked", async () => {
    const { id, value } = await team.call(ada, "POST /api-tokens", { name: "follower" });
    const headers = { authorization: `Bearer ${value}` };
    const response = await team.app.inject({ url: `${API}/stream`, headers, payloadAsStream: true });
    await team.call(ada, `DELETE /api-tokens/${id}`);
    team.engine.manager.events.log("d", "info", "Something happened.");
    assert.match((await response.stream().toArray()).join(""), /^data: changed/);
  });

  it("finds groups in a nested claim, and in one whose name has dots", () => {
    const claims = { realm_access: { roles: ["sre"] }, "https://example.org/groups": ["staff"] };
    const names = ["realm_access.roles", "https://example.org/groups", "realm_access.roles.length", "constructor"];
    assert.deepEqual(
      names.map((name) => claimIn(claims, name)),
      [["sre"], ["staff"], undefined, undefined],
    );
  });

  it("ends a token on time, and soon for a user of the identity provider", () => {
    let now = Date.now();
    const users = new Users(team.engine.manager.settings);
    const tokens = new Tokens(team.engine.manager.settings, users, () => now);
    assert.throws(() => tokens.create(users.get("oidc:admin"), { name: "long", days: 8 }), /at most 7 days/);
    const { value } = tokens.create(users.get("ada"), { name: "brief", days: 1 });
    now += 86_399_999;
    assert.equal(tokens.callerOf(value)?.name, "ada");
    now += 1;
    assert.equal(tokens.callerOf(value), undefined);
  });

  it("tells users of the identity provider apart by subject, whatever they call themselves", () => {
    const users = new Users(team.engine.manager.settings);
    assert.equal(users.mirror("another", "admin", "viewer")?.name, "oidc:admin-2");
    assert.equal(users.get("oidc:admin").role, "admin");
    assert.deepEqual([users.mirror("another", "admin", undefined), users.find("oidc:admin-2")], [undefined, undefined]);
  });
});

describe("the audit record", () => {
  const team = new Team();
  const file = () => join(team.engine.manager.home, "audit.jsonl");

  it("has changes, credentials read, refusals and wrong passwords, and no value", async () => {
    await team.call("admin", "PUT /secrets/s", { value: "s3cret" });
    await team.call("admin", "GET /secrets/s");
    await team.call("viewer", "GET /deployments");
    await team.call("viewer", "GET /secrets/s");
    await team.call("s3cret:s3cret", "GET /deployments");
    const { id } = await team.run("admin", "maintain", { command: "login s3cret" });
    const { items } = await team.call("admin", "GET /audit?_include=user,action,detail,outcome");
    assert.deepEqual(
      items.reverse().map((entry: object) => Object.values(entry).join(" | ")),
      [
        "oidc:admin | PUT /secrets/s | done",
        "oidc:admin | GET /secrets/s | done",
        "oidc:viewer | GET /secrets/s | refused",
        " | GET /deployments | unknown user | refused",
        `oidc:admin | POST /executions | execution ${id}: maintain on d, with command | done`,
      ],
    );
    assert.doesNotMatch(readFileSync(file(), "utf8"), /s3cret/);
    assert.equal(statSync(file()).mode & 0o777, 0o600);
  });

  it("has bad tokens, though not without limit", async () => {
    for (let attempt = 0; attempt < 50; attempt++) await team.call("kwt_wrong", "GET /deployments");
    const count = readFileSync(file(), "utf8").match(/revoked token/g)?.length ?? 0;
    assert.ok(count >= 19 && count <= 40, String(count));
  });

  it("stops every change while it cannot be written", async () => {
    renameSync(file(), `${file()}.1`);
    mkdirSync(file());
    const { http } = await team.call("admin", "DELETE /secrets/s");
    rmdirSync(file());
    assert.deepEqual([http, (await team.call("admin", "GET /secrets/s")).value], [500, "s3cret"]);
  });
});
