import assert from "node:assert/strict";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import fc from "fast-check";
import { describe, it } from "mocha";
import type { Definitions } from "../../orchestrator/dsl/plan.js";
import { coerce, type Inputs, readInputs } from "../../orchestrator/inputs/read.js";
import { inFolder, refusal } from "../dsl/folder.js";

const DEFINITIONS: Definitions = {
  hosts: {},
  count: { type: "integer", constraints: [{ greater_or_equal: 1 }] },
  version: { type: "string", default: "1.34.3", description: "Of Kubernetes." },
  ingress: { type: "boolean", default: false },
  ports: { type: "list", item_type: "integer", default: [] },
  ssh: { default: {} },
  bundle_file: { type: "string", default: "" },
};

function readFile(content: string | Buffer, ...more: string[]): Promise<Inputs & { folder: string }> {
  return inFolder({ "in.yaml": content }, (folder) => ({
    ...readInputs([join(folder, "in.yaml"), ...more], DEFINITIONS),
    folder,
  }));
}

const fromArguments = (...sources: string[]) => readInputs(sources, DEFINITIONS).values;

describe("reading inputs", () => {
  it("gives the same values for every spelling, format and encoding", async () => {
    const formats: ((pairs: [string, string][]) => string)[] = [
      (pairs) => pairs.map(([key, text]) => `${key}: ${text}\n`).join(""),
      (pairs) => `---\n# ø\n${pairs.map(([key, text]) => `${key} :  " ${text} "  # note\n`).join("")}`,
      (pairs) => pairs.map(([key, text]) => `${key} = ${text} # note\n`).join("\n"),
      (pairs) => JSON.stringify(Object.fromEntries(pairs), null, "\t"),
    ];
    const encodings: ((text: string) => Buffer)[] = [
      (text) => Buffer.from(text),
      (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`),
      (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le"),
      (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16(),
    ];
    const property = fc.asyncProperty(
      fc.record({ hosts: fc.ipV4(), count: fc.nat(300), ports: fc.array(fc.nat(65535), { minLength: 1 }) }),
      fc.constantFrom("yes", "on", "True", "no", "OFF", "false"),
      fc.constantFrom(...formats),
      fc.constantFrom(...encodings),
      async (clean, flag, format, encode) => {
        const pairs = Object.entries({ ...clean, ingress: flag }).map(([k, v]): [string, string] => [k, String(v)]);
        const expected = { ...clean, ingress: ["yes", "on", "True"].includes(flag) };
        assert.deepEqual((await readFile(encode(format(pairs)))).values, expected);
        assert.deepEqual(fromArguments(...pairs.map((pair) => pair.join("="))), expected);
      },
    );
    await fc.assert(property, { seed: 5, numRuns: 150 });
  });

  it("lets later sources override, and remembers where each value is", async () => {
    const file = "count: 1\n\nssh: {user: a, port: 22}\nhosts: x";
    const { values, locations, folder } = await readFile(file, "count=2", "ssh.user=b", '{"ingress": true}');
    assert.deepEqual(values, { count: 2, ssh: { user: "b", port: 22 }, hosts: "x", ingress: true });
    assert.deepEqual(locations, { ssh: `${folder}/in.yaml:3`, hosts: `${folder}/in.yaml:4` });
  });

  it("takes an argument's text as it is unless it spells a collection", () => {
    assert.deepEqual(fromArguments("version=1.30;hosts=[a, b]"), { version: "1.30", hosts: ["a", "b"] });
    for (const text of ["[fd00::1]:22", "[fd00::1]", "a,b", "disk=ssd zone=a", "a;b", "007"]) {
      assert.deepEqual(fromArguments(`hosts=${text}`), { hosts: text });
    }
  });

  it("resolves paths against the file, or against the current folder for an argument", async () => {
    const file = "ssh: {key_file: ~/k, profile: p}\nhosts: [{key_file: keys/k}, {file: ''}]";
    const { values, folder } = await readFile(file, "bundle_file=b.tar");
    assert.deepEqual(values, {
      ssh: { key_file: join(homedir(), "k"), profile: "p" },
      hosts: [{ key_file: join(folder, "keys/k") }, { file: "" }],
      bundle_file: resolve("b.tar"),
    });
  });

  it("takes nothing inside a Kubernetes object for a path", async () => {
    const object = { apiVersion: "v1", kind: "ConfigMap", data: { log_file: "app.log" } };
    assert.deepEqual((await readFile(JSON.stringify({ hosts: [{ object }] }))).values, { hosts: [{ object }] });
  });

  it("keeps the spelling of text that YAML takes for something else", async () => {
    assert.equal((await readFile("version: 1.34")).values.version, "1.34");
    assert.equal((await readFile("version: 1.30")).values.version, "1.30");
    assert.equal((await readFile("version: no")).values.version, "no");
    assert.equal((await readFile("version: |\n  a\n  \tb\n")).values.version, "a\n\tb\n");
  });

  it("reports a lost zero, a duplicate and a misspelling together, with lines and fixes", async () => {
    const faults = [
      /in.yaml:2: YAML reads 1.30 as the number 1.3. Put it in quotes: version: "1.30"/,
      /in.yaml:3: count is given twice; the first is at .*in.yaml:1/,
      /in.yaml:4: There is no input ingres. Did you mean ingress\?/,
    ];
    await assert.rejects(
      readFile("count: 1\nssh: {version: 1.30}\ncount: 2\ningres: on"),
      refusal("invalid-input", ...faults),
    );
  });

  it("points at a tab, a stray line, a missing space and a missing file", async () => {
    await assert.rejects(readFile("ssh:\n\tuser: a"), refusal("invalid-yaml", /in.yaml:2: .* tab/));
    await assert.rejects(readFile("count=1\nhosts: a"), refusal("invalid-input", /in.yaml:2: /));
    await assert.rejects(readFile("count:1"), refusal("invalid-input", /space after the colon/));
    await assert.rejects(readFile(Buffer.from("hosts: \xe6", "latin1")), refusal("unreadable-file"));
    assert.throws(() => fromArguments("absent.yaml"), refusal("inputs-not-found"));
  });

  it("refuses UTF-16 without a byte order mark, and says how to save it", async () => {
    for (const text of ["count: 1\n", "count=1\n"]) {
      await assert.rejects(readFile(Buffer.from(text, "utf16le")), refusal("invalid-yaml", /in.yaml:1: .*UTF-16/));
    }
  });

  it("takes each value in a file of pairs as it is written", async () => {
    const { values } = await readFile(`export hosts="22" # quoted\nversion='a#b'\nssh.port=22\nports= # none`);
    assert.deepEqual(values, { hosts: "22", version: "a#b", ssh: { port: 22 }, ports: [] });
    for (const written of ["x#y", "#y", "`a`", String.raw`C:\new\root`, "$HOME"]) {
      for (const value of [written, `"${written}"`, `'${written}' # a comment`])
        assert.deepEqual((await readFile(`version=${value}\r\n`)).values, { version: written }, value);
    }
  });

  it("names what came along when the text was pasted", async () => {
    await assert.rejects(readFile("```yaml\ncount: 1\n```"), refusal("invalid-yaml", /in.yaml:1: .*code fence/));
    await assert.rejects(readFile('// ours\n{\n  "count": 1\n}'), refusal("invalid-yaml", /in.yaml:1: .*comment/));
    const spaced = "hosts:\n  - address:\u00a0a\n    port: 22";
    await assert.rejects(readFile(spaced), refusal("invalid-yaml", /in.yaml:2: .*no-break space/));
  });

  it("coerces inside data types, and leaves what it cannot convert", () => {
    const dataTypes = { login: { properties: { port: { type: "integer" } } } };
    const definitions = { ...DEFINITIONS, ssh: { type: "login" } };
    const values = coerce({ ssh: '{port: "22"}', count: "many" }, definitions, dataTypes);
    assert.deepEqual(values, { ssh: { port: 22 }, count: "many" });
  });
});

describe("inputs over stored ones", () => {
  const stored = { ssh: { user: "ada", port: 22 }, count: 2 };

  it("keep the rest of a mapping under a dotted pair, and replace it under a whole value", () => {
    const read = (source: string) => readInputs([source], DEFINITIONS, { stored }).values;
    assert.deepEqual(read("ssh.user=bob"), { ssh: { user: "bob", port: 22 } });
    assert.deepEqual(read("ssh={user: bob}"), { ssh: { user: "bob" } });
  });
});
