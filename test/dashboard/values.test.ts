import fc from "fast-check";
import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { controlFor, schemaOf, Unparsed, type Schema } from "../../dashboard/forms/schema.js";
import {
  check,
  fieldOf,
  isStorable,
  readDocument,
  readText,
  readYaml,
  tidy,
  toYaml,
} from "../../dashboard/forms/values.js";
import { SHIPPED } from "../../plugin/blueprint/layout.js";
import { inputsSchema } from "../../plugin/blueprint/schema.js";

const CLUSTER = inputsSchema(SHIPPED["cluster.yaml"]) as Schema;
const KEY = "-----BEGIN OPENSSH PRIVATE KEY----- made up";
const errorOf = (value: unknown) => (value instanceof Unparsed ? value.error : "");

describe("the values of a dashboard form", () => {
  it("reads an untyped value as YAML, but keeps what YAML would mangle", () => {
    const cases = {
      "{user: root}": { user: "root" },
      "{mode: 0400, host: yes, text: 'no'}": { mode: 256, host: true, text: "no" },
      "3": 3,
      "1.30": "1.30",
      "0755": "0755",
      "a\nb": "a\nb",
      "2026-01-01": "2026-01-01",
    };
    for (const [text, value] of Object.entries(cases)) assert.deepEqual(readYaml(text, {}), value);
  });

  it("keeps the lines of a text, but not a stray Enter or the quotes around a version", () => {
    const cases = { "lab\n": "lab", "a\nb\n": "a\nb\n", '"1.30"': "1.30", '"a b"': '"a b"', "{a: b}": "{a: b}" };
    for (const [text, value] of Object.entries(cases)) assert.equal(readText(text, false), value);
    assert.equal(readText("+2", true), 2);
  });

  it("reads get_secret in a text or number field as the function", () => {
    for (const isNumber of [false, true])
      assert.deepEqual(readText("{get_secret: name}", isNumber), { get_secret: "name" });
  });

  it("names every fault that it can see, each at its field", () => {
    const values = {
      master_count: 0,
      worker_count: "two",
      ssh: { port: 1.5, key_file: KEY },
      weave: readYaml("a: 1\na: 2", {}),
    };
    const errors = check(values, CLUSTER);
    assert.deepEqual(Object.keys(errors).sort(), [
      "master_count",
      "master_hosts",
      "ssh.key_file",
      "ssh.port",
      "weave",
      "worker_count",
    ]);
    assert.match(errors["ssh.key_file"]!, /key_secret/);
    assert.match(errors.weave!, /line 2\. A key is given twice/);
  });

  it("finds the field of an input that the server names", () => {
    const fields = ["ssh.key_file", "master_hosts.1.port", "ssh.nothing", "constructor"].map((input) =>
      fieldOf(input, CLUSTER, {}),
    );
    assert.deepEqual(fields, ["ssh.key_file", "master_hosts", "ssh", undefined]);
  });

  it("has a control other than YAML for every input of the cluster blueprint", () => {
    const inputs = Object.entries(CLUSTER.properties ?? {});
    assert.deepEqual(
      inputs.filter(([, schema]) => controlFor(schema, undefined).kind === "yaml").map(([name]) => name),
      [],
    );
  });

  it("drops rows that were left empty, and nothing in data that it does not know", () => {
    const kubeadm_config = [{ kind: "ClusterConfiguration", groups: [""] }];
    assert.deepEqual(tidy({ master_hosts: ["a", ""], kubeadm_config }, CLUSTER), {
      master_hosts: ["a"],
      kubeadm_config,
    });
  });

  it("reads a whole file as the engine would, and refuses what is no inputs file", () => {
    const schema = schemaOf({ version: { type: "string" }, on: { type: "boolean" } });
    assert.deepEqual(readDocument("\uFEFFversion: 1.30\r\n'on': yes\r\n", schema), { version: "1.30", on: true });
    assert.deepEqual(readDocument("# nothing\n", schema), {});
    assert.match(errorOf(readDocument("verison: 1", schema)), /no input verison/);
    assert.match(errorOf(readDocument("- a", schema)), /name: value/);
    assert.match(errorOf(readDocument("version: &a [*a]", schema)), /refers to itself/);
  });

  it("lets no credential into the browser's storage", () => {
    const credentials = [
      KEY,
      { password: "x" },
      "http://me:x@proxy",
      "https://example.org/a.yaml?private_token=x",
      { clientSecret: "x" },
      { env: [{ name: "DB_PASSWORD", value: "x" }] },
      [{ path: "/a", content: "x" }],
      readYaml("{", {}),
    ];
    assert.deepEqual(
      credentials.filter((value) => isStorable("input", value)),
      [],
    );
    assert.equal(isStorable("ssh", { user: "root", key_secret: "name", password_file: "/a" }), true);
  });

  it("reads back any list as it showed it, and any text without throwing", () => {
    const item = fc.oneof(
      fc.string(),
      fc.constantFrom("no", "1.10", "010", "12:30", "0o17", "1e3"),
      fc.integer(),
      fc.boolean(),
      fc.record({ address: fc.ipV6() }),
    );
    const property = fc.property(fc.array(item), fc.string(), (value, text) => {
      assert.equal(JSON.stringify(readYaml(toYaml(value), {})), JSON.stringify(value));
      assert.equal(typeof readDocument(text, CLUSTER), "object");
    });
    fc.assert(property, { seed: 7 });
  });
});
