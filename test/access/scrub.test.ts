import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, it } from "mocha";
import { scrubber, secretsNamedIn } from "../../plugin/access/scrub.js";

describe("scrubbing a support archive", () => {
  const scrub = scrubber(['p@ss "word"\n', "", `first\n${"k".repeat(40)}\n`]);

  it("hides a known value in each of its encodings", () => {
    for (const form of ['p@ss "word"', "p%40ss%20%22word%22", 'p@ss \\"word\\"', "cEBzcyAid29yZCI=", "k".repeat(40)]) {
      assert.equal(scrub(`saw ${form} here`), "saw [redacted] here");
    }
  });

  it("hides an unknown value by its name or its shape", () => {
    for (const text of [
      "--oidc-client-secret=hunter2 --v=2",
      'DB_PASSWORD="my hunter2"',
      "password = 'my hunter2'",
      '{"apiKey":"hunter2"}',
      'msg="{\\"token\\":\\"my hunter2\\"}"',
      "- name: cloud-token\n  value: my hunter2",
      "HTTPS_PROXY=http://me:hunter2@proxy:3128",
      "joined with abcdef.hunter2hunter2xx",
    ]) {
      assert.doesNotMatch(scrub(text), /hunter2/);
    }
  });

  it("keeps what a reader needs", () => {
    const text = 'first: --token-auth-file=/etc/tokens.csv, secret "tls" not found\ntoken:\n  ttl: 1h';
    assert.equal(scrub(text), text);
  });

  it("finds the secrets and password files that settings name", async () => {
    const folder = mkdtempSync(join(tmpdir(), "kubewright-scrub-"));
    try {
      writeFileSync(join(folder, "sudo"), "from a file");
      const settings = {
        ssh: { sudo_password_file: join(folder, "sudo"), bastion: { password_secret: "a", password_file: folder } },
        extra_files: [{ secret: "b" }, { secret: "gone" }],
        secret_prefix: "c",
      };
      const get = (name: string) => Promise.resolve(name === "gone" ? undefined : `value of ${name}`);
      assert.deepEqual(await secretsNamedIn(settings, { get }), ["value of a", "value of b", "from a file"]);
    } finally {
      rmSync(folder, { recursive: true });
    }
  });
});
