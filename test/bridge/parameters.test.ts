import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { describe, it } from "mocha";
import { withParameters } from "../../bridge/parameters.js";
import type { Start } from "../../bridge/protocol.js";
import type { Properties } from "../../plugin/context.js";
import { packageRoot } from "../../plugin/home.js";

type Definitions = Record<string, { default?: unknown }>;
const plugin = load(readFileSync(join(packageRoot(), "plugin.yaml"), "utf8")) as {
  node_types: Record<string, { interfaces: { kubeadm?: Record<string, { inputs: Definitions }> } }>;
  workflows: Record<string, { mapping: string; parameters?: Definitions }>;
};
const defaultsOf = (definitions: Definitions): Properties =>
  Object.fromEntries(Object.entries(definitions).map(([name, definition]) => [name, definition.default]));
const operationsOf = (name: string) =>
  Object.values(plugin.node_types).flatMap(({ interfaces }) => interfaces.kubeadm?.[name] ?? []);

/** As Cloudify starts the Cluster's upgrade: defaults filled in, and operation_kwargs laid over the inputs. */
function upgrade(given: Properties, declared = plugin.workflows.upgrade!.parameters!, mapping = "execute_operation") {
  const inputs = defaultsOf(operationsOf("upgrade")[0]!.inputs);
  const parameters = { ...defaultsOf(declared), ...given };
  return withParameters({
    ownScript: null,
    operation: { name: "kubeadm.upgrade", inputs: Object.keys(inputs) },
    workflow: { operation: `cloudify.plugins.workflows.${mapping}`, parameters: declared },
    context: { deploymentId: "prod", parameters, inputs: { ...inputs, ...(parameters.operation_kwargs as object) } },
  } as unknown as Start);
}

describe("a workflow's parameters under Cloudify", () => {
  it("are declared for every input of the workflow's operation", () => {
    for (const [name, { mapping, parameters = {} }] of Object.entries(plugin.workflows)) {
      if (!mapping.endsWith("execute_operation")) continue;
      assert.ok(operationsOf(name).length > 0, name);
      for (const [input, definition] of operationsOf(name).flatMap(({ inputs }) => Object.entries(inputs)))
        if (input !== "script") assert.deepEqual(parameters[input], definition, `${name}: ${input}`);
    }
  });

  it("reach the operation as inputs", () => {
    const { inputs } = upgrade({ plan: true, version: "1.34.3" });
    assert.deepEqual([inputs.plan, inputs.version, inputs.force], [true, "1.34.3", false]);
  });

  it("do not replace operation_kwargs with their defaults", () => {
    const { inputs, parameters } = upgrade({ operation_kwargs: { plan: true, force: true } });
    assert.deepEqual([inputs.plan, { ...inputs, ...parameters }.force], [true, true]);
  });

  it("are converted where the stored workflow does not declare them", () => {
    const { inputs } = upgrade({ plan: "True", drain_timeout: "20" }, { operation_kwargs: { default: {} } });
    assert.deepEqual([inputs.plan, inputs.drain_timeout], [true, 20]);
  });

  it("are refused when unknown, contradicted or meant for another deployment", () => {
    const faults = [
      { plann: true },
      { operation_kwargs: { plann: true } },
      { script: "scripts/restore/cluster.ts" },
      { plan: true, operation_kwargs: { plan: false } },
      { confirm: "staging" },
    ];
    for (const given of faults) assert.throws(() => upgrade(given), { code: "bad-parameters" }, JSON.stringify(given));
  });

  it("are refused by a built-in workflow that would ignore them", () => {
    assert.throws(() => upgrade({ plan: "true" }, {}, "uninstall"), /no parameter plan/);
    assert.equal(upgrade({ force: "true" }, {}, "scale_entity").parameters.force, "true");
  });
});
