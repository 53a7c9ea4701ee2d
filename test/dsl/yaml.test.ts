import assert from "node:assert/strict";
import fc from "fast-check";
import { describe, it } from "mocha";
import { loadYaml, locate } from "../../orchestrator/dsl/yaml.js";
import { isKubewrightError } from "../../plugin/errors.js";
import { refusal } from "./folder.js";

const load = (text: string): unknown => loadYaml(text, "f.yaml").value;

describe("YAML", () => {
  it("reads plain scalars as PyYAML does", () => {
    const text = "[yes, Off, y, 0755, 089, 0x1F, 0b11, 1_000, 1:30, 1.30, 1e3, 1.0e+3, .5, -7, ~, 0o7, 1.2.3, 'no']";
    const read = [true, false, "y", 493, "089", 31, 3, 1000, 90, 1.3, "1e3", 1000, 0.5, -7, null, "0o7", "1.2.3", "no"];
    assert.deepEqual(load(text), read);
  });

  it("lets a mapping's own keys win over merged ones, and earlier merges over later", () => {
    const { value, duplicates } = loadYaml("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}", "f");
    assert.deepEqual((value as { c: unknown }).c, { x: 3, y: 1, z: 2 });
    assert.deepEqual(duplicates, []);
  });

  it("knows the line of each key and item, past comments and blank lines", () => {
    const value = load("# top\na:\n\n  # why\n  b: 1\n  c:\n    - x\n\n    - {p,\n       q: 1}\nd:") as {
      a: { c: object[] };
    };
    const lines = [locate(value.a, "b"), locate(value.a.c, 1), locate(value.a.c[1], "q"), locate(value, "d")];
    assert.deepEqual(lines, ["f.yaml:5", "f.yaml:9", "f.yaml:10", "f.yaml:11"]);
  });

  it("refuses an alias bomb, an alias of itself and deep nesting", () => {
    const levels = Array.from({ length: 30 }, (_, n) => `l${n + 1}: &l${n + 1} [${`*l${n},`.repeat(9)}]`);
    for (const text of [`l0: &l0 x\n${levels.join("\n")}`, "&a [*a]", "[".repeat(100_000)]) {
      assert.throws(() => load(text), refusal("limit-exceeded", /^f\.yaml:\d+: /));
    }
  });

  it("refuses a second document, code tags and __proto__", () => {
    for (const text of ["a: 1\n---\nb: 2", "\na: !!python/object:os.system x", "\n__proto__: {a: 1}"]) {
      assert.throws(() => load(text), refusal("invalid-yaml", /^f\.yaml:[23]: /));
    }
  });

  it("gives a value or a coded error for any text", () => {
    const token = fc.constantFrom(
      ..."a 1 : - ? , [ ] { } &a *a << # | ' ! ---".split(" "),
      " ",
      ": ",
      "\n",
      "\n  ",
      "\t",
    );
    const property = fc.property(fc.array(token, { maxLength: 20, size: "max" }), (tokens) => {
      try {
        load(tokens.join(""));
      } catch (error) {
        assert.ok(isKubewrightError(error), error as Error);
      }
    });
    fc.assert(property, { seed: 11, numRuns: 3000 });
  });
});
