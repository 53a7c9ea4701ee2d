import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { writeFileSync } from "node:fs";
import { rootCertificates } from "node:tls";
import { describe, it } from "mocha";
import type { Context } from "../../plugin/context.js";
import { readCa } from "../../plugin/settings/certificates.js";
import { Sandbox } from "../host/fixture.js";

describe("a CA's file", () => {
  const box = new Sandbox();
  const chain = rootCertificates
    .slice(0, 2)
    .map((pem) => new X509Certificate(pem).toString())
    .join("");

  function read(content: string | Buffer): Promise<string> {
    writeFileSync(box.path("ca.pem"), content);
    return readCa({} as Context, "oidc", { ca_file: box.path("ca.pem") });
  }

  const FORMS = {
    "as PowerShell saves it": Buffer.from(`\uFEFF${chain.replaceAll("\n", "\r\n")}`, "utf16le"),
    "with its lines joined": chain.replaceAll("\n", " "),
    "beside a key": `${chain}-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n`,
  };
  for (const [form, content] of Object.entries(FORMS))
    it(`gives its certificates alone, ${form}`, async () => assert.equal(await read(content), chain));

  it("is refused if its last certificate is cut off", () =>
    assert.rejects(read(chain.slice(0, -100)), /oidc.ca_file: .* holds no sound certificate/));
});
