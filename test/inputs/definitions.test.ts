import { Ajv } from "ajv";
import { load } from "js-yaml";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, it } from "mocha";
import { clusterProperties, SHIPPED } from "../../plugin/blueprint/layout.js";
import { inputsSchema } from "../../plugin/blueprint/schema.js";
import { emptyRecord, frozenOf, recordIn } from "../../plugin/cluster/record.js";
import { DEFAULTS, FROZEN, readSettings } from "../../plugin/settings/cluster.js";
import { parseNodeSettings } from "../../plugin/settings/node.js";
import { checkFrozenUnchanged } from "../../plugin/update/cluster.js";
import { contextWith } from "../host/fixture.js";

const without = (values: object, name: string) =>
  Object.fromEntries(Object.entries(values).filter(([key]) => key !== name));

describe("a deployment that was stored before a setting existed", () => {
  const defaults = Object.entries(clusterProperties).map(([name, { definition }]) => [name, definition.default]);
  const properties = Object.fromEntries(defaults) as Record<string, unknown>;

  it("gets the default, although real Cloudify never adds the property", async () => {
    const whole = await readSettings(contextWith({}), properties);
    for (const name of Object.keys(DEFAULTS))
      assert.deepEqual(await readSettings(contextWith({}), without(properties, name)), whole, name);
    const pool = { labels: {}, taints: [], kubelet_args: {}, user_kubeconfig: false };
    assert.deepEqual(parseNodeSettings({}, { name: "workers" }), parseNodeSettings(pool, { name: "workers" }));
  });

  it("has the default of a frozen one, which an update then cannot change", async () => {
    const requested = await readSettings(contextWith({}), {});
    for (const name of FROZEN) {
      const record = recordIn({ record: { ...emptyRecord(), frozen: without(frozenOf(requested), name) } });
      checkFrozenUnchanged({ record, requested });
      const changed = { ...requested, [name]: "another" };
      assert.throws(() => checkFrozenUnchanged({ record, requested: changed }), { code: "frozen-setting" });
    }
  });
});

describe("the JSON Schema of a blueprint's inputs", () => {
  const checkFor = (name: keyof typeof SHIPPED) => new Ajv({ strict: false }).compile(inputsSchema(SHIPPED[name]));
  const least = { master_hosts: ["a"], master_count: 1, worker_count: 0 };
  const accepts = checkFor("cluster.yaml");

  it("accepts the examples, and every default", () => {
    for (const name of Object.keys(SHIPPED) as (keyof typeof SHIPPED)[])
      assert.ok(checkFor(name)(load(readFileSync(`blueprints/inputs/${name}`, "utf8"))), name);
    for (const [name, schema] of Object.entries(inputsSchema(SHIPPED["cluster.yaml"]).properties!))
      assert.ok(accepts({ [name]: (schema as { default: unknown }).default, ...least }), name);
  });

  it("accepts the manual's example for production, which has under 30 lines", () => {
    const [, example] = /```yaml\n(.*?)```/s.exec(readFileSync("docs/production.md", "utf8"))!;
    assert.ok(accepts(load(example)), JSON.stringify(accepts.errors));
    assert.ok(example.split("\n").length < 30);
  });

  it("accepts each form of a value", () => {
    const forms = [
      { master_hosts: "a, b" },
      { worker_hosts: ["a", { address: "b", port: 22, bastion: "c" }] },
      { worker_labels: "a=b", worker_taints: { a: "NoSchedule" }, scheduler_args: "v=2", api_server_args: { v: 2 } },
      { kubeadm_config: [{ file: "a.yaml" }, { kind: "KubeletConfiguration", maxPods: 5 }] },
    ];
    for (const given of forms) assert.ok(accepts({ ...least, ...given }), JSON.stringify(given));
  });

  it("knows nested keys and choices", () => {
    const mistakes = [
      { ssh: { usr: "a" } },
      { ssh: { port: 0 } },
      { worker_hosts: [{ adress: "a" }] },
      { install_from: "apt" },
      { network: "waeve" },
      { ignore_checks: ["cpus"] },
      { registries: { "docker.io": { insecure: "perhaps" } } },
      { kubeadm_config: [{ kind: "Pod" }] },
    ];
    for (const given of mistakes) assert.ok(!accepts({ ...least, ...given }), JSON.stringify(given));
  });
});
