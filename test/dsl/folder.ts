import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { parseBlueprint } from "../../orchestrator/dsl/parse.js";
import type { Plan, PlanNode } from "../../orchestrator/dsl/plan.js";

export type Files = Record<string, string | Buffer>;

/** One line each, so that a blueprint's own text starts on line 3. */
export const HEAD = "tosca_definitions_version: cloudify_dsl_1_5\nimports: [cloudify/types/types.yaml]";

export async function inFolder<T>(files: Files, use: (folder: string) => T | Promise<T>): Promise<T> {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "kubewright-dsl-")));
  try {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), content);
    }
    return await use(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export function parseFiles(files: Files): Promise<Plan> {
  return inFolder(files, (root) => parseBlueprint(join(root, "main.yaml"), { root }));
}

export function parse(body: string, files: Files = {}): Promise<Plan> {
  return parseFiles({ "main.yaml": HEAD + body, ...files });
}

export function nodeOf(plan: Plan, id: string): PlanNode {
  return plan.nodes.find((node) => node.id === id) ?? assert.fail(`no node ${id}`);
}

/** For `assert.throws` and `assert.rejects`. */
export function refusal(code: string, ...patterns: RegExp[]): (error: Error & { code?: string }) => true {
  return (error) => {
    assert.equal(error.code, code, error.stack);
    for (const pattern of patterns) assert.match(error.message, pattern);
    return true;
  };
}
