import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "mocha";

const SOURCE_FOLDERS = ["bin", "bridge", "cli", "lab", "orchestrator", "plugin", "scripts", "server"];
const CODES_FILE = join("plugin", "error-codes.ts");

describe("the troubleshooting page", () => {
  const codes = [...readFileSync(CODES_FILE, "utf8").matchAll(/\| "([a-z\d-]+)"/g)].map(([, code = ""]) => code);
  const sources = SOURCE_FOLDERS.flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)),
  ).filter((file) => /\.(ts|py)$/.test(file) && file !== CODES_FILE);
  const source = sources.map((file) => readFileSync(file, "utf8")).join("\n");
  // The compiler holds TypeScript to the list. The bridge's Python begins a message with its code in brackets.
  const inPython = sources
    .filter((file) => file.endsWith(".py"))
    .flatMap((file) => [...readFileSync(file, "utf8").matchAll(/"\[([a-z\d-]+)\] /g)].map(([, code = ""]) => code));
  const inSource = new Set([...codes.filter((code) => source.includes(`"${code}"`)), ...inPython]);
  const rows = readFileSync("docs/troubleshooting.md", "utf8").matchAll(/^\| `([a-z\d-]+)` +\| [^\s|]/gm);
  const listed = [...rows].map(([, code = ""]) => code);

  it("has a row for every error code in the source", () => {
    assert.deepEqual([...codes, ...inPython].filter((code) => !listed.includes(code)).sort(), []);
  });

  it("has no row for a code that is gone, and none twice", () => {
    assert.deepEqual(
      listed.filter((code, index) => !inSource.has(code) || listed.indexOf(code) < index),
      [],
    );
  });
});
