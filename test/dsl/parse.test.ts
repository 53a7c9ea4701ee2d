import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "mocha";
import { parseBlueprint } from "../../orchestrator/dsl/parse.js";
import { HEAD, inFolder, nodeOf, parse, parseFiles, refusal } from "./folder.js";

const VERSION = "tosca_definitions_version: cloudify_dsl_1_5\n";
const ONE_NODE = "\nnode_templates: {a: {type: cloudify.nodes.Root}}";
const invalid = (...patterns: RegExp[]) => refusal("invalid-blueprint", ...patterns);

describe("parsing a blueprint", () => {
  it("reports every fault of shape at once, each with its line", async () => {
    const body = `
node_templates:
  a:
    type: cloudify.nodes.Root
    propertys: {}
  b:
    relationships: nothing`;
    const faults = [/main.yaml:6: .*propertys. Did you mean properties/, /:7: .* needs the key type/, /:8: .* a list/];
    await assert.rejects(parse(body), invalid(...faults));
  });

  it("reports every name that refers to nothing at once", async () => {
    const body = `
inputs: {port: {type: integr}}
node_templates:
  web:
    type: cloudify.nodes.WebServer
    properties:
      prot: 1
      port: {get_input: prt}
    relationships:
      - {type: cloudify.relationships.depends_on, target: constructor}
    interfaces: {i: {run: missing.sh}}
  db: {type: cloudify.nodes.Databse}
outputs: {o: {value: {get_attribute: [SELF, x]}}}`;
    const faults = [
      /:3: .*Did you mean integer/,
      /:8: web has no property prot. Did you mean port/,
      /:9: There is no input prt/,
      /:11: There is no node constructor/,
      /:12: missing.sh is neither/,
      /:13: .*Did you mean cloudify.nodes.Database/,
      /:14: SELF has a meaning only/,
    ];
    await assert.rejects(parse(body), invalid(...faults));
  });

  it("layers the defaults of data types, parent types and templates", async () => {
    const plan = await parse(`
data_types:
  base: {properties: {a: {default: 1}, b: {default: 1}}}
  more: {derived_from: base, properties: {c: {default: 1}, d: {type: integer}, e: {required: false}}}
node_types:
  parent: {properties: {p: {type: more, default: {b: 2}}}}
  child: {derived_from: parent, properties: {p: {type: more, default: {c: 3}}}}
node_templates: {n: {type: child, properties: {p: {d: 4}}}}`);
    assert.deepEqual(nodeOf(plan, "n").properties, { p: { a: 1, b: 2, c: 3, d: 4 } });
    assert.deepEqual(nodeOf(plan, "n").type_hierarchy, ["parent", "child"]);
  });

  it("lets a template extend, replace or switch off its type's operations", async () => {
    const body = `
node_types:
  t:
    interfaces:
      i: {kept: &op {implementation: a.sh, max_retries: 3, inputs: {x: {default: 1}}}, swapped: *op, gone: *op}
      j: {gone: {}}
node_templates:
  n: {type: t, interfaces: {i: {kept: {inputs: {y: 2}}, swapped: b.sh, gone: {}}}}`;
    const { operations } = nodeOf(await parse(body, { "a.sh": "", "b.sh": "" }), "n");
    assert.deepEqual(operations.kept?.inputs, { x: 1, y: 2, script_path: "a.sh" });
    assert.deepEqual([operations.kept?.plugin, operations.kept?.max_retries], ["script", 3]);
    assert.deepEqual([operations.swapped?.inputs, operations.swapped?.max_retries], [{ script_path: "b.sh" }, null]);
    assert.equal(operations["i.gone"]?.operation, "");
    assert.equal(operations.gone, undefined, "the short name is ambiguous");
  });

  it("finds hosts, and leaves contained nodes out of a scaling group", async () => {
    const plan = await parse(`
node_templates:
  vm: {type: cloudify.nodes.Compute, properties: {agent_config: {install_method: none}}}
  app: {type: cloudify.nodes.Root, relationships: [{type: cloudify.relationships.contained_in, target: vm}]}
groups: {g: {members: [vm, app]}}
policies: {p: {type: cloudify.policies.scaling, targets: [g], properties: {max_instances: UNBOUNDED}}}`);
    assert.equal(nodeOf(plan, "app").host_id, "vm");
    assert.deepEqual(plan.scaling_groups.g?.members, ["vm"]);
    assert.deepEqual([plan.unsupported, plan.warnings], [[], []]);
  });

  it("refuses cycles of types, relationships and groups", async () => {
    const body = `
node_types: {s: {derived_from: t}, t: {derived_from: s}}
node_templates:
  a: {type: cloudify.nodes.Root, relationships: [{type: cloudify.relationships.contained_in, target: b}]}
  b: {type: cloudify.nodes.Root, relationships: [{type: cloudify.relationships.contained_in, target: a}]}
groups: {g: {members: [h]}, h: {members: [g]}}
policies: {p: {type: cloudify.policies.scaling, targets: [g, h]}}`;
    await assert.rejects(parse(body), invalid(/in terms of itself/, /a -> b -> a/, /g is a member of itself/));
  });

  it("names all that it does not support", async () => {
    const body = `
plugins: {aws: {executor: central_deployment_agent}}
node_templates:
  vm: {type: cloudify.nodes.Compute}
  part: {type: cloudify.nodes.ServiceComponent}
  n: {type: cloudify.nodes.Root, interfaces: {i: {a: aws.ec2.create, b: a.sh, c: a.py, d: fine.sh}}}
workflows: {mine: aws.flows.mine}`;
    const scripts = {
      "a.sh": "true\nip=$(ctx instance host_ip)",
      "a.py": "",
      "fine.sh": "# ctx logger\necho ctx node",
    };
    const plan = await parse(body, scripts);
    const text = plan.unsupported.join("\n");
    for (const part of [/Agents .* vm/, /Components .* part/, /plugin aws/, /ctx .* a.sh:2/, /a\.py/])
      assert.match(text, part);
    assert.doesNotMatch(text, /fine.sh/);
    assert.match(plan.warnings.join(), /workflow mine cannot be started/);
  });
});

describe("imports", () => {
  it("are relative to their importer, read once, and may name the base types by URL", async () => {
    const plan = await parseFiles({
      "main.yaml": `${VERSION}imports: [https://cloudify.co/spec/cloudify/6.4.0/types.yaml, lib/a.yaml, lib/b.yaml]`,
      "lib/a.yaml": "imports: [b.yaml, cloudify/types/types.yaml]\ninputs: {x: {}}",
      "lib/b.yaml": ONE_NODE,
    });
    assert.deepEqual([Object.keys(plan.inputs), plan.nodes.length], [["x"], 1]);
  });

  it("put a namespace before definitions and references, but not before the base types", async () => {
    const plan = await parseFiles({
      "main.yaml": `${VERSION}imports: [one--lib.yaml, two--lib.yaml]`,
      "lib.yaml": `${HEAD}
inputs: {x: {default: 1}}
node_types: {t: {derived_from: cloudify.nodes.Root, properties: {p: {default: {get_input: x}}}}}
node_templates:
  a: {type: t}
  b: {type: t, relationships: [{type: cloudify.relationships.depends_on, target: a}]}
outputs: {o: {value: {get_attribute: [a, p]}}}`,
    });
    const node = nodeOf(plan, "two--b");
    assert.deepEqual(node.type_hierarchy, ["cloudify.nodes.Root", "two--t"]);
    assert.deepEqual([node.properties.p, node.relationships[0]?.target_id], [{ get_input: "two--x" }, "two--a"]);
    assert.deepEqual(plan.outputs["one--o"]?.value, { get_attribute: ["one--a", "p"] });
  });

  it("may not define one name in two ways", async () => {
    const files = {
      "main.yaml": `${VERSION}imports: [a.yaml]\ninputs: {x: {}}`,
      "a.yaml": "inputs: {x: {default: 1}}",
    };
    await assert.rejects(parseFiles(files), invalid(/a.yaml:1: inputs.x is also defined at main.yaml:3/));
  });

  it("may not form a cycle, be missing, be remote or be huge", async () => {
    const main = `${VERSION}imports: [a.yaml, b.yaml, "http://127.0.0.1:1/x.yaml", "plugin:aws"]`;
    const faults = [
      /main.yaml -> a.yaml -> main.yaml/,
      /b.yaml does not exist/,
      /not fetched/,
      /plugin:aws is not supp/,
    ];
    await assert.rejects(parseFiles({ "main.yaml": main, "a.yaml": "imports: [main.yaml]" }), invalid(...faults));
    await assert.rejects(parseFiles({ "main.yaml": main, "a.yaml": "#".repeat(3e6) }), refusal("limit-exceeded"));
  });

  it("stay inside an upload's folder, by path and by link", async () => {
    const files = { "up/main.yaml": `${VERSION}imports: [../other.yaml, link.yaml]`, "other.yaml": HEAD + ONE_NODE };
    await inFolder(files, async (folder) => {
      symlinkSync(join(folder, "other.yaml"), join(folder, "up/link.yaml"));
      const main = join(folder, "up/main.yaml");
      const outside = invalid(/other.yaml is outside/, /link.yaml is outside/);
      await assert.rejects(parseBlueprint(main, { root: join(folder, "up") }), outside);
      assert.equal((await parseBlueprint(main)).nodes.length, 1);
    });
  });
});

describe("a shipped blueprint", () => {
  for (const name of ["cluster", "addons", "gpu-pool", "workers"]) {
    it(`${name} has nothing to warn of`, async () => {
      const { warnings, unsupported } = await parseBlueprint(name);
      assert.deepEqual([...warnings, ...unsupported], []);
    });
  }
});
