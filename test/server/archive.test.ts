import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterEach, beforeEach, describe, it } from "mocha";
import { ARCHIVE_LIMITS, extractArchive } from "../../server/http/archive.js";
import { tarGz, zip } from "./archives.js";

describe("an uploaded archive", () => {
  let outer: string;
  const extract = (archive: Buffer, limits = {}) =>
    extractArchive(archive, join(outer, "in"), { ...ARCHIVE_LIMITS, ...limits });
  beforeEach(() => void (outer = mkdtempSync(join(tmpdir(), "kubewright-archive-"))));
  afterEach(() => rmSync(outer, { recursive: true }));

  for (const pack of [tarGz, zip]) {
    describe(`made by ${pack.name}`, () => {
      it("is unpacked, and its one top folder is the blueprint's", async () => {
        const root = await extract(pack({ "top/blueprint.yaml": "a", "top/scripts/b.js": "b" }));
        assert.equal(root, join(outer, "in/top"));
        assert.equal(readFileSync(join(root, "scripts/b.js"), "utf8"), "b");
      });

      it("needs no top folder", async () => {
        assert.equal(await extract(pack({ "blueprint.yaml": "a" })), join(outer, "in"));
      });

      it("writes nothing if a path leaves the folder or an entry is a link", async () => {
        for (const bad of [
          { "../out": "x" },
          { "a/../../out": "x" },
          { [join(outer, "out")]: "x" },
          { link: { to: outer } },
        ]) {
          await assert.rejects(extract(pack({ fine: "x", ...bad })), { code: "bad-archive" });
        }
        assert.deepEqual(readdirSync(outer), []);
      });

      it("is limited in size and in entries", async () => {
        await assert.rejects(extract(pack({ a: "x".repeat(9000) }), { unpackedBytes: 8000 }), {
          code: "archive-too-large",
        });
        await assert.rejects(extract(pack({ a: "", b: "", c: "" }), { entries: 2 }), { code: "archive-too-large" });
      });
    });
  }

  it("is refused if it is empty, cut short, compressed twice or no archive", async () => {
    const good = tarGz({ a: "x" });
    for (const bad of [Buffer.alloc(0), tarGz({}), good.subarray(0, 30), gzipSync(good), Buffer.from("PK no")]) {
      await assert.rejects(extract(bad), { code: "bad-archive" });
    }
  });
});
