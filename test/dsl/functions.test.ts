import assert from "node:assert/strict";
import { before, describe, it } from "mocha";
import { evaluate, type Scope, secretsNamed } from "../../orchestrator/dsl/evaluate.js";
import type { Plan } from "../../orchestrator/dsl/plan.js";
import { completeValues, preparePlan } from "../../orchestrator/dsl/prepare.js";
import { nodeOf, parse, refusal } from "./folder.js";

const BLUEPRINT = `
inputs:
  count: {type: integer, constraints: [{in_range: [0, 9]}]}
  name: {type: string, default: web, constraints: [{pattern: "[a-z]+$"}]}
  login: {default: {get_secret: login}}
  port: {default: 80}
node_types: {t: {derived_from: cloudify.nodes.Root, properties: {p: {default: ""}, port: {type: integer, default: 1}}}}
node_templates:
  db: {type: t, properties: {port: {get_input: port}, p: {get_attribute: [SELF, ip]}}}
  app:
    type: t
    properties:
      p:
        url: {concat: [{string_upper: {get_input: name}}, ":", {get_property: [db, port]}]}
        user: {get_input: [login, user]}
        db: {get_property: [db, p]}
groups: {g: {members: [db, app]}}
policies:
  p: {type: cloudify.policies.scaling, targets: [g], properties: {default_instances: {get_input: count}, min_instances: 1}}
outputs: {login: {value: {get_input: login}}}`;

describe("functions", () => {
  let parsed: Plan;
  let scope: Scope;
  before(async () => {
    parsed = await parse(BLUEPRINT);
    const instances = ["db_1", "db_2", "app_1", "app_2"].map((id) => ({
      id,
      node_id: id.slice(0, -2),
      runtime_properties: { ip: `ip of ${id}`, data: { get_secret: "login" } },
      scaling_groups: [{ name: "g", id: `g${id.at(-1)}` }],
    }));
    const secret = (name: string) => ({ login: { user: "ann" }, json: '{"a": [7]}' })[name];
    scope = { ...preparePlan(parsed, { count: 2 }), instances, secret, self: "app_2" };
  });

  describe("when a plan is prepared", () => {
    it("are resolved as far as the inputs allow, in a copy", () => {
      assert.deepEqual(nodeOf(scope.plan, "app").properties.p, {
        url: "WEB:80",
        user: { get_input: ["login", "user"] },
        db: { get_property: ["db", "p"] },
      });
      assert.equal(scope.plan.scaling_groups.g?.properties.planned_instances, 2);
      assert.deepEqual(nodeOf(parsed, "db").properties.port, { get_input: "port" });
      assert.deepEqual(secretsNamed(scope.plan), ["login"]);
    });

    it("report unknown, missing and invalid inputs together", () => {
      const faults = refusal(
        "unknown-input",
        /Did you mean count/,
        /count is required/,
        /in.yaml:2: name is "A1", but must/,
      );
      assert.throws(() => preparePlan(parsed, { cuont: 1, name: "A1" }, { name: "in.yaml:2" }), faults);
    });

    it("hold inputs to the types of properties and the bounds of groups", () => {
      const faults = refusal("invalid-input", /db.port must be a whole number/, /count: g needs at least 1 instance/);
      assert.throws(() => preparePlan(parsed, { count: 0, port: "http" }), faults);
    });

    it("refuse a cycle and a chain that doubles", async () => {
      const outputs = "\nnode_templates: {a: {type: cloudify.nodes.Root}}\noutputs: {o: {value: {get_input: i0}}}";
      const cycle = await parse(`\ninputs: {i0: {default: {get_input: i1}}, i1: {default: {get_input: i0}}}${outputs}`);
      assert.throws(() => preparePlan(cycle, {}), refusal("function-failed", /i0 -> inputs.i1 -> inputs.i0/));
      const links = Array.from({ length: 40 }, (_, n) => `i${n}: {default: [&a${n} {get_input: i${n + 1}}, *a${n}]}`);
      const bomb = await parse(`\ninputs: {${links.join(", ")}, i40: {default: ${"x".repeat(9999)}}}${outputs}`);
      assert.throws(() => preparePlan(bomb, {}), refusal("limit-exceeded"));
    });
  });

  describe("at run time", () => {
    const cases: [unknown, unknown][] = [
      [{ get_attribute: ["SELF", "p"] }, { url: "WEB:80", user: "ann", db: "ip of db_2" }],
      [{ get_attribute: ["db", "node_instance_id"] }, "db_2"],
      [{ get_attribute: ["db", "absent", 0] }, null],
      [{ get_attributes_list: ["db", "ip"] }, ["ip of db_1", "ip of db_2"]],
      [{ get_attributes_dict: ["db", "port"] }, { db_1: { port: 80 }, db_2: { port: 80 } }],
      [{ merge: [{ a: 1, b: 1 }, { b: 2 }] }, { a: 1, b: 2 }],
      [{ string_replace: ["a.b.c.d", ".", "$&", 2] }, "a$&b$&c.d"],
      [{ string_split: ["a/b", "/", -1] }, "b"],
      [{ get_secret: ["json", "a", 0] }, 7],
      [{ string_find: ["abc", "c"] }, 2],
      [{ get_label: ["site", 0] }, "oslo"],
      [{ get_sys: ["deployment", "id"] }, "d"],
      [{ get_environment_capability: ["net", "id"] }, "env/net"],
    ];
    for (const [call, expected] of cases) {
      it(`evaluate ${JSON.stringify(call)}`, () => {
        const labels = { site: ["oslo"], "csys-obj-parent": ["env"] };
        const capability = (deployment: string, name: string) => ({ id: `${deployment}/${name}` });
        assert.deepEqual(evaluate(call, { ...scope, labels, capability, deployment: { id: "d" } }), expected);
      });
    }

    it("treat a runtime property as data, so that a machine cannot ask for a secret", () => {
      assert.deepEqual(evaluate({ get_attribute: ["SELF", "data"] }, scope), { get_secret: "login" });
    });

    it("can leave secrets unread", () => {
      const call = { concat: ["x", { get_secret: "login" }] };
      assert.deepEqual(evaluate(call, { ...scope, keepSecrets: true }), call);
    });

    it("refuse a missing secret and an ambiguous instance", () => {
      assert.throws(() => evaluate({ get_secret: "other" }, scope), refusal("secret-missing"));
      const outside = { ...scope, self: undefined };
      assert.throws(() => evaluate({ get_attribute: ["db", "ip"] }, outside), refusal("function-failed", /several/));
    });
  });
});

describe("constraints", () => {
  const cases: [Record<string, unknown>, unknown, unknown][] = [
    [{ equal: [1] }, [1], [2]],
    [{ greater_than: 1 }, 2, 1],
    [{ greater_or_equal: 1 }, 1, "2"],
    [{ less_than: 1 }, 0, 1],
    [{ less_or_equal: 1 }, 1, 2],
    [{ in_range: [1, 3] }, 3, 4],
    [{ valid_values: ["a", 1] }, 1, "1"],
    [{ length: 2 }, "ab", ["a"]],
    [{ min_length: 1 }, { a: 1 }, ""],
    [{ max_length: 1 }, [], 5],
    [{ pattern: "(?i)(?P<x>a)b\\Z" }, "AB", "cab"],
  ];
  for (const [constraint, good, bad] of cases) {
    it(`enforce ${JSON.stringify(constraint)}`, () => {
      const definitions = { x: { constraints: [constraint] } };
      assert.deepEqual(completeValues({ x: good }, definitions), { x: good });
      assert.throws(() => completeValues({ x: bad }, definitions), refusal("constraint-violated"));
    });
  }
});
