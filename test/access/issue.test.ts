import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createPublicKey } from "node:crypto";
import { describe, it } from "mocha";
import { newCsr, parseKubeconfigRequest } from "../../plugin/access/issue.js";

describe("a user's certificate request", () => {
  it("is one that OpenSSL verifies, with the user, the groups and the key", async function () {
    const { key, request } = await newCsr("zoë/O=x", ['#a,"b"\\c', "g".repeat(64)]);
    const words = ["req", "-verify", "-noout", "-pubkey", "-subject", "-nameopt", "utf8,sep_multiline"];
    const { error, stdout, stderr } = spawnSync("openssl", words, { input: request, encoding: "utf8" });
    if (error) this.skip();
    assert.match(stdout + stderr, /verify OK/);
    assert.deepEqual(stdout.match(/(?<=^ +)\w+=.*/gm), ['O=#a,"b"\\c', `O=${"g".repeat(64)}`, "CN=zoë/O=x"]);
    assert.ok(stdout.includes(createPublicKey(key).export({ type: "spki", format: "pem" }).toString()));
  });

  const given = { user: "ada@example.com", groups: "dev, ops", days: "7", secret: "" };

  it("takes parameters as people type them, and names the secret after the user", () => {
    const request = { user: given.user, groups: ["dev", "ops"], days: 7, secret: "test_kubeconfig_ada_example.com" };
    assert.deepEqual(parseKubeconfigRequest(given, "test_"), request);
  });

  it("is refused without a user, with a reserved name, or without a lifetime", () => {
    for (const fault of [{ user: "" }, { user: "a\nb" }, { groups: ["system:masters"] }, { days: 0 }]) {
      const message = RegExp(`^${Object.keys(fault).join()}`);
      assert.throws(() => parseKubeconfigRequest({ ...given, ...fault }, ""), { code: "bad-setting", message });
    }
  });
});
