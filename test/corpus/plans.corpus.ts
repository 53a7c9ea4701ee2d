/** Compares our plans with those of Cloudify's own parser. KUBEWRIGHT_CORPUS is a folder with types.yaml and blueprints/. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { parseBlueprint } from "../../orchestrator/dsl/parse.js";
import type { Plan, PlanOperations } from "../../orchestrator/dsl/plan.js";
import { mapValues } from "../../orchestrator/dsl/values.js";

const corpus = process.env.KUBEWRIGHT_CORPUS;
if (!corpus) throw new Error("Set KUBEWRIGHT_CORPUS to the folder of the blueprint corpus.");

function implemented(operations: PlanOperations): unknown {
  return Object.fromEntries(
    Object.entries(operations)
      .filter(([name, { operation }]) => name.includes(".") && operation && !operation.includes("cloudify_agent"))
      .map(([name, { plugin, operation, inputs }]) => [name, { plugin, operation, inputs }]),
  );
}

function essentials(plan: Plan): unknown {
  const nodes = Object.fromEntries(plan.nodes.map((node) => [node.id, node]));
  return {
    nodes: mapValues(nodes, (node) => ({
      type_hierarchy: node.type_hierarchy,
      properties: node.properties,
      operations: implemented(node.operations),
      relationships: node.relationships.map((link) => ({
        type: link.type,
        target_id: link.target_id,
        source_operations: implemented(link.source_operations),
        target_operations: implemented(link.target_operations),
      })),
    })),
    scaling_groups: mapValues(plan.scaling_groups, ({ members }) => members.toSorted()),
    inputs: Object.keys(plan.inputs).sort(),
    outputs: mapValues(plan.outputs, ({ value }) => value),
    workflows: Object.keys(plan.workflows).sort(),
  };
}

describe("the plan is the one that Cloudify makes", function () {
  this.timeout(30_000);
  const folder = join(corpus, "blueprints");
  const names = readdirSync(folder).filter((name) => name.endsWith(".yaml"));
  before(() => void (process.env.KUBEWRIGHT_TYPES = join(corpus, "types.yaml")));
  after(() => void delete process.env.KUBEWRIGHT_TYPES);

  it("for a corpus that is complete", () => assert.ok(names.length >= 91, `only ${names.length} blueprints`));
  for (const name of names) {
    it(name, async () => {
      const expected: unknown = JSON.parse(readFileSync(join(folder, name.replace(/yaml$/, "json")), "utf8"));
      assert.deepEqual(essentials(await parseBlueprint(join(folder, name))), expected);
    });
  }
});
