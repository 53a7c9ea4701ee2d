import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { dump } from "js-yaml";
import { after, before, describe, it } from "mocha";
import { checkObjects } from "../../plugin/kubernetes/applied/inventory.js";
import { MANIFEST_BYTES, parseObjects } from "../../plugin/kubernetes/objects.js";
import { isKubewrightError } from "../../plugin/errors.js";
import { type ManifestSource, readManifest } from "../../plugin/kubernetes/applied/source.js";
import { contextWith } from "../host/fixture.js";
import { object } from "./api.js";

const MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
const PASSWORD = "plum-Otter-4471";
const read = (source: ManifestSource, secrets = {}) =>
  readManifest({ ...contextWith(secrets), signal: new AbortController().signal }, "manifests", source);
const discreetly = (pattern: RegExp) => (error: Error) => {
  assert.match(error.message, pattern);
  return !error.message.includes(PASSWORD) && error.cause === undefined;
};

describe("a manifest in a file", () => {
  let file: string;
  before(() => void (file = join(mkdtempSync(join(tmpdir(), "kw-manifest-")), "app.yaml")));
  after(() => rmSync(join(file, ".."), { recursive: true }));
  const readText = (text: string | Buffer, sha256?: string) => (writeFileSync(file, text), read({ file, sha256 }));

  it("is refused if it holds no objects", async () => {
    for (const text of ["", "\n", "# none\n---\n---\n", "null", "kind: List\nitems: []", "kind: List\nitems:"]) {
      await assert.rejects(readText(text), { code: "bad-manifest", message: /holds no objects/ });
    }
  });

  it("is refused if it holds something else, such as a renderer's error", async () => {
    for (const text of ["Error: chart not found", "false", "- a", "kind: 7", "kind: List\nitems: [~]"]) {
      await assert.rejects(readText(text), { code: "bad-manifest", message: /object 1 lacks/ });
    }
    await assert.rejects(readText(MAP.replace("}", ", labels: {rev: 1.10}}")), /metadata.labels.rev: must be text/);
  });

  it("may come from Windows, and has the checksum of its bytes", async () => {
    const text = `\uFEFF${MAP.replaceAll("\n", "\r\n")}`;
    assert.deepEqual(await readText(text, createHash("sha256").update(text).digest("hex")), [object("ConfigMap", "a")]);
    await assert.rejects(readText(Buffer.from(text, "utf16le")), /not UTF-8/);
  });

  it("is refused past the limit of its size", async () => {
    writeFileSync(file, MAP);
    truncateSync(file, 100e6);
    await assert.rejects(read({ file }), { code: "source-too-large", message: /16 MiB/ });
  });

  it("may have aliases, unless they blow it up or have no end", async () => {
    const levels = (count: number) =>
      Array.from({ length: count }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]\n`).join("");
    assert.equal((await readText(`${MAP}a0: &a0 x\n${levels(3)}`)).length, 1);
    await assert.rejects(readText(`${MAP}a0: &a0 x\n${levels(30)}`), /aliases expanded, it is larger than .* 16 MiB/);
    await assert.rejects(readText(`${MAP}spec: &a [*a]`), /100 levels/);
    await assert.rejects(readText(`${MAP}spec: ${"[".repeat(100_000)}`), { code: "bad-manifest" });
  });

  it("is refused with more objects than an inventory holds", () => {
    const many = Array.from({ length: 3001 }, (_, n) => object("ConfigMap", `m${n}`));
    assert.throws(() => checkObjects(many, "manifests"), /limit of 3000/);
  });

  it("has no value of a Secret quoted in its errors", async () => {
    const secret = (value: string) => readText(`${MAP.replace("ConfigMap", "Secret")}stringData:\n  key: ${value}\n`);
    await assert.rejects(secret(`*${PASSWORD}`), discreetly(/unidentified alias \(5:/));
    await assert.rejects(secret(`!${PASSWORD}`), discreetly(/unknown tag/));
    await assert.rejects(secret(`[${PASSWORD}]`), discreetly(/stringData.key: must be text/));
  });
});

describe("a manifest behind a login", () => {
  const server = createServer(({ url, headers }, response) => {
    if (url === "/large") return void response.end(Buffer.alloc(MANIFEST_BYTES + 1));
    const known = headers.authorization === `Basic ${btoa(`ada:${PASSWORD}`)}`;
    response.writeHead(known ? 200 : 401).end(url === "/empty" ? "" : MAP);
  });
  before((done) => void server.listen(0, "127.0.0.1", done));
  after(() => void server.close().closeAllConnections());
  const url = (login: string, path: string) =>
    `http://${login}127.0.0.1:${(server.address() as AddressInfo).port}${path}`;

  it("comes from a URL in a secret, or is a secret itself", async () => {
    const secrets = { where: `${url(`ada:${PASSWORD}@`, "/app")}\n`, what: MAP };
    assert.deepEqual(await read({ url_secret: "where" }, secrets), [object("ConfigMap", "a")]);
    assert.deepEqual(await read({ secret: "what" }, secrets), [object("ConfigMap", "a")]);
  });

  it("has its credentials in no error", async () => {
    await assert.rejects(read({ url: url(`${PASSWORD}@`, "/app") }), discreetly(/\/app: .*401/));
    await assert.rejects(read({ url: url("", `/app?token=${PASSWORD}`) }), discreetly(/\/app: .*401/));
    await assert.rejects(read({ url: url(`ada:${PASSWORD}@`, "/empty") }), discreetly(/no objects/));
    await assert.rejects(read({ url_secret: "s" }, { s: url("", `/${PASSWORD}`) }), discreetly(/the secret s: .*401/));
    await assert.rejects(read({ url_secret: "s" }, { s: PASSWORD }), discreetly(/not an http/));
  });

  it("is refused past the limit of its size", () =>
    assert.rejects(read({ url: url("", "/large") }), { code: "source-too-large" }));
});

describe("the manifest parser", () => {
  const options = { seed: 15, numRuns: 200 };

  it("keeps any text", () => {
    const property = fc.property(
      fc.dictionary(fc.stringMatching(/^k\w*$/), fc.string({ unit: "grapheme" })),
      (data) => {
        const given = object("ConfigMap", "a", undefined, { data: { ...data } });
        assert.deepEqual(parseObjects(dump(given, { forceQuotes: true }), "a.yaml"), [given]);
      },
    );
    fc.assert(property, options);
  });

  it("takes any document for objects, or refuses it with a reason", () => {
    const key = fc.constantFrom("apiVersion", "kind", "metadata", "name", "items", "labels");
    const property = fc.property(
      fc.object({ key, values: [fc.constantFrom("List", "Secret", "", 7, null)] }),
      (value) => {
        try {
          return parseObjects(JSON.stringify(value), "a.yaml").every(
            ({ metadata }) => typeof metadata.name === "string",
          );
        } catch (error) {
          return isKubewrightError(error, "bad-manifest");
        }
      },
    );
    fc.assert(property, options);
  });
});
