import assert from "node:assert/strict";
import { join } from "node:path";
import fc from "fast-check";
import { before, describe, it } from "mocha";
import { schemaOf } from "../../dashboard/forms/schema.js";
import { readYaml } from "../../dashboard/forms/values.js";
import { parseJson } from "../../server/http/requests.js";
import { parseBlueprint } from "../../orchestrator/dsl/parse.js";
import type { Definitions, Values } from "../../orchestrator/dsl/plan.js";
import { coerce, readInputs } from "../../orchestrator/inputs/read.js";
import { inFolder } from "../dsl/folder.js";

const LABELS = "{rev: 1.10, rack: 010, country: no, on: 12:30}";
const AS_TYPED = { rev: "1.10", rack: "010", country: "no", on: "12:30" };

describe("text that YAML takes for something else", () => {
  let inputs: Definitions;
  before(async () => void ({ inputs } = await parseBlueprint("addons.yaml")));
  const given = (...sources: string[]) => readInputs(sources, inputs).values;
  const inFile = (text: string) => inFolder({ in: text }, (folder) => given(join(folder, "in")));
  const inForm = (name: string, text: string) =>
    coerce({ [name]: readYaml(text, schemaOf(inputs).properties![name]!) }, inputs);

  it("stays as typed in a file, a pair, a request and the dashboard's form", async () => {
    const dotted = Object.entries(AS_TYPED).map(([key, text]) => `worker_labels.${key}=${text}`);
    for (const values of [
      await inFile(`worker_labels: ${LABELS}`),
      await inFile(dotted.join("\n")),
      given(`worker_labels=${LABELS}`),
      given(`{worker_labels: ${LABELS}}`),
      coerce({ worker_labels: LABELS }, inputs),
      inForm("worker_labels", "rev: 1.10\nrack: 010\ncountry: no\non: 12:30"),
    ]) {
      assert.deepEqual(values, { worker_labels: AS_TYPED });
    }
    const request = parseJson(
      '{"worker_labels": {"rev": 1.10, "a\\" 1.0": 1e3}, "cluster_name": 2.0, "batch_size": 2.0}',
    );
    assert.deepEqual(coerce(request as Values, inputs), {
      worker_labels: { rev: "1.10", 'a" 1.0': "1e3" },
      cluster_name: "2.0",
      batch_size: 2,
    });
  });

  it("stays as typed through aliases and merges, and a switch or a count is still one", async () => {
    const text =
      "master_labels: &all {rev: &rev 1.10}\nworker_labels: {<<: *all, b: *rev}\ningress: yes\nbatch_size: 0x10";
    assert.deepEqual(await inFile(text), {
      master_labels: { rev: "1.10" },
      worker_labels: { rev: "1.10", b: "1.10" },
      ingress: true,
      batch_size: 16,
    });
  });

  it("spells the same for any plain scalar", async () => {
    const words = fc.constantFrom(
      "no",
      "Yes",
      "OFF",
      "True",
      "true",
      "0x1f",
      "0o17",
      ".inf",
      "1e3",
      "1_000",
      "2026-01-01",
    );
    const scalars = fc.oneof(words, fc.stringMatching(/^[+-]?[0-9][0-9._]{0,22}$/));
    const property = fc.property(scalars, (text) => {
      for (const { api_server_args: flags } of [
        given(`{api_server_args: {v: ${text}}}`),
        given(`api_server_args.v=${text}`),
        inForm("api_server_args", `v: ${text}`),
      ]) {
        assert.equal(String((flags as Values).v), text);
      }
    });
    fc.assert(property, { seed: 15, numRuns: 300 });
  });

  it("leaves an inline manifest as kubectl reads it, and the spaces in it and in a file's content", () => {
    const manifests = '[{object: {kind: Pod, mode: 0400, host: yes, word: " a "}}]';
    const expected = { addon_manifests: [{ object: { kind: "Pod", mode: 256, host: true, word: " a " } }] };
    assert.deepEqual(given(`addon_manifests=${manifests}`), expected);
    assert.deepEqual(inForm("addon_manifests", manifests), expected);
    assert.deepEqual(given('extra_files=[{content: " a "}]').extra_files, [{ content: " a " }]);
  });

  it("leaves a chart's values as Helm reads them, in the inputs and in a blueprint", async () => {
    const values = "{tls: no, debug: False, ratio: 0.50, mode: 0400, tag: '1.10', ports: [22:22]}";
    const meant = { tls: false, debug: false, ratio: 0.5, mode: 256, tag: "1.10", ports: ["22:22"] };
    const addons = `[{name: shop, chart: shop, username: 007, values: ${values}}]`;
    const expected = { addons: [{ name: "shop", chart: "shop", username: "007", values: meant }] };
    const definitions = { addons: { type: "list", as_typed: true } };
    assert.deepEqual(readInputs([`{addons: ${addons}}`], definitions).values, expected);
    assert.deepEqual(readYaml(addons, { "x-as-typed": true }), expected.addons);
    const text = `
      tosca_definitions_version: cloudify_dsl_1_5
      imports: [cloudify/types/types.yaml, plugin.yaml]
      inputs: {shop: {default: {tls: no}}}
      node_templates:
        a: {type: cloudify.nodes.kubeadm.Addon, properties: {chart: ./shop, values: ${values}}}
        b: {type: cloudify.nodes.kubeadm.Addon, properties: {chart: ./shop, values: {get_input: shop}}}`;
    const plan = await inFolder({ "b.yaml": text }, (folder) => parseBlueprint(join(folder, "b.yaml")));
    assert.deepEqual([plan.nodes[0]?.properties.values, plan.inputs.shop?.default], [meant, { tls: false }]);
  });

  it("stays as typed in a blueprint's own properties and defaults, but only for the plugin's nodes", async () => {
    const text = `
      tosca_definitions_version: cloudify_dsl_1_5
      imports: [cloudify/types/types.yaml, plugin.yaml]
      inputs: {labels: {default: ${LABELS}}, other: {default: {debug: no}}}
      node_types: {Rack: {derived_from: cloudify.nodes.kubeadm.Worker, properties: {labels: {default: ${LABELS}}}}}
      node_templates:
        a: {type: cloudify.nodes.kubeadm.Worker, properties: {labels: ${LABELS}, user_kubeconfig: yes}}
        b: {type: cloudify.nodes.kubeadm.Worker, properties: {labels: {get_input: labels}}}
        c: {type: Rack}`;
    const plan = await inFolder({ "b.yaml": text }, (folder) => parseBlueprint(join(folder, "b.yaml")));
    const [a, , c] = plan.nodes.map(({ properties }) => properties);
    assert.deepEqual([a?.labels, plan.inputs.labels?.default, c?.labels], [AS_TYPED, AS_TYPED, AS_TYPED]);
    assert.deepEqual([a?.user_kubeconfig, plan.inputs.other?.default], [true, { debug: false }]);
  });
});
