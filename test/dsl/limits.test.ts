import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, it } from "mocha";
import { LIMITS } from "../../orchestrator/dsl/limits.js";
import { parseBlueprint } from "../../orchestrator/dsl/parse.js";
import { inFolder, refusal } from "./folder.js";

function parseChain(length: number) {
  const link = (target: number) => `[{type: cloudify.relationships.depends_on, target: n${target}}]`;
  const nodes = Array.from(
    { length },
    (_, index) => `  n${index}: {type: cloudify.nodes.Root, relationships: ${index > 0 ? link(index - 1) : "[]"}}`,
  );
  const head = [
    "tosca_definitions_version: cloudify_dsl_1_5",
    "imports: [cloudify/types/types.yaml]",
    "node_templates:",
  ];
  return inFolder({ "b.yaml": [...head, ...nodes].join("\n") }, (folder) => parseBlueprint(join(folder, "b.yaml")));
}

describe("the number of node templates", () => {
  it("may reach the stated limit", async () => {
    assert.equal((await parseChain(LIMITS.nodes)).nodes.length, LIMITS.nodes);
  });

  it("is named as the cause when it is too large", async () => {
    await assert.rejects(parseChain(9000), refusal("limit-exceeded", /has 9000 node templates; the limit is \d+/));
  });
});
