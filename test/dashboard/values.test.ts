import fc from "fast-check";
import { describe, it } from "mocha";
import assert from "node:assert/strict";
import type { Definition } from "../../dashboard/api/resources.js";
import { readTexts, toText } from "../../dashboard/forms/values.js";

const read = (definition: Definition, text: string, initial = "") =>
  readTexts({ it: definition }, { it: text }, { it: initial });

describe("the values of a dashboard form", () => {
  it("reads an untyped value as YAML, but keeps what YAML would mangle", () => {
    const cases = {
      "{user: root}": { user: "root" },
      "{mode: 0400, host: yes, text: 'no'}": { mode: 256, host: true, text: "no" },
      "3": 3,
      "+2": 2,
      "1.30": "1.30",
      "0755": "0755",
      "a\nb": "a\nb",
      "2026-01-01": "2026-01-01",
    };
    for (const [text, value] of Object.entries(cases)) assert.deepEqual(read({}, text).values, { it: value });
  });

  it("keeps the lines of a text, but not a stray Enter or the quotes around a version", () => {
    const cases = { "lab\n": "lab", "a\nb\n": "a\nb\n", '"1.30"': "1.30", '"a b"': '"a b"' };
    for (const [text, value] of Object.entries(cases))
      assert.deepEqual(read({ type: "string" }, text).values, { it: value });
  });

  it("takes a list with commas or on lines", () => {
    assert.deepEqual(read({ type: "list" }, "a, b\nc").values, { it: ["a", "b", "c"] });
  });

  it("leaves out what is untouched, and puts back the default of what is cleared", () => {
    assert.deepEqual(read({ default: "x" }, "y", "y").values, {});
    assert.deepEqual(read({ default: "x" }, " ", "y").values, { it: "x" });
  });

  it("names what is wrong", () => {
    assert.match(read({}, "").errors.it ?? "", /required/);
    assert.match(read({ type: "integer" }, "1.5").errors.it ?? "", /whole number/);
    assert.match(read({ type: "dict" }, "a").errors.it ?? "", /mapping/);
    assert.match(read({}, "a: 1\na: 2").errors.it ?? "", /duplicated.*line 2/);
  });

  it("reads back any list as it showed it", () => {
    const item = fc.oneof(fc.string(), fc.integer(), fc.boolean(), fc.record({ address: fc.ipV6() }));
    const property = fc.property(fc.array(item), (value) => {
      assert.equal(JSON.stringify(read({}, toText(value, {})).values.it), JSON.stringify(value));
    });
    fc.assert(property, { seed: 7 });
  });
});
