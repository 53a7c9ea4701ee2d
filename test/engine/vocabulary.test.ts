import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "mocha";

const ENGINE = join(import.meta.dirname, "../../orchestrator");
const KUBERNETES = /kube(?!wright)|k8s|cluster|master|worker|etcd|\bpods?\b/i;

describe("the embedded engine's source", () => {
  it("has no word of Kubernetes, not even in a string or a comment", () => {
    const files = readdirSync(ENGINE, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".ts"));
    const lines = files.flatMap((name) =>
      readFileSync(join(ENGINE, name), "utf8")
        .split("\n")
        .filter((line) => KUBERNETES.test(line))
        .map((line) => `${name}: ${line}`),
    );
    assert.ok(files.length > 50);
    assert.deepEqual(lines, []);
  });
});
