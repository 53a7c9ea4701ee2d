import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "mocha";

const SOURCE_FOLDERS = ["bin", "bridge", "cli", "lab", "orchestrator", "plugin", "scripts", "server"];
/** zod's word for an issue of our own making, which never reaches a user as a code. */
const NOT_OURS = ["custom"];

/** Finds `code: "a"`, the type `code: "a" | "b"`, and the choice `code: x ? "a" : "b"`. */
function codesIn(source: string): string[] {
  const sites = source.matchAll(/\bcode: (?:[^\n,;?]+ \? )?("[a-z\d-]+"(?:\s+[|:] "[a-z\d-]+")*)/g);
  return [...sites].flatMap(([, literals = ""]) => literals.match(/[a-z\d-]+/g) ?? []);
}

/** The bridge's Python begins a message with its code in brackets. */
function codesInPython(source: string): string[] {
  return [...source.matchAll(/"\[([a-z\d-]+)\] /g)].map(([, code = ""]) => code);
}

describe("the troubleshooting page", () => {
  const inSource = new Set(
    SOURCE_FOLDERS.flatMap((folder) =>
      readdirSync(folder, { recursive: true, encoding: "utf8" })
        .filter((name) => /\.(ts|py)$/.test(name))
        .flatMap((name) => (name.endsWith(".py") ? codesInPython : codesIn)(readFileSync(join(folder, name), "utf8"))),
    ).filter((code) => !NOT_OURS.includes(code)),
  );
  const rows = readFileSync("docs/troubleshooting.md", "utf8").matchAll(/^\| `([a-z\d-]+)` +\| [^\s|]/gm);
  const listed = [...rows].map(([, code = ""]) => code);

  it("has a row for every error code in the source", () => {
    assert.deepEqual([...inSource].filter((code) => !listed.includes(code)).sort(), []);
  });

  it("has no row for a code that is gone, and none twice", () => {
    assert.deepEqual(
      listed.filter((code, index) => !inSource.has(code) || listed.indexOf(code) < index),
      [],
    );
  });
});
