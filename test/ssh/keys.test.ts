import assert from "node:assert/strict";
import { createPublicKey, generateKeyPairSync, verify } from "node:crypto";
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { isKubewrightError } from "../../plugin/errors.js";
import { certificateFault, parseCertificate } from "../../plugin/ssh/certificate.js";
import { offersFor } from "../../plugin/ssh/credentials.js";
import { privateKeyIn, publicKeyIn, unusableKey } from "../../plugin/ssh/keys.js";
import type { SshSettings } from "../../plugin/settings/machine.js";
import { routeTo } from "../../plugin/ssh/route.js";
import { strings, WireReader } from "../../plugin/ssh/wire.js";
import { FidoToken, keyFile, keygen, startAgent } from "./agents.js";
import { User } from "./fixture.js";

const read = (file: string): string => readFileSync(file, "utf8");

describe("keys and certificates", () => {
  const user = new User();
  const offers = async (ssh: SshSettings) => offersFor(await routeTo(user.machine("node", ssh)), user.ctx.secrets);
  const labels = async (ssh: SshSettings) => (await offers(ssh)).offers.map(({ label }) => label);

  it("reads a key that was pasted with indentation, trailing spaces or other line ends", () => {
    for (const file of [keyFile(user, "new"), keyFile(user, "old", "ecdsa", "-m", "PEM")]) {
      for (const end of ["\n    ", " \n", "\r\n", "\r"]) {
        const key = privateKeyIn(`\uFEFF\n${read(file).replaceAll("\n", end)}`);
        assert.deepEqual(key?.getPublicSSH(), publicKeyIn(read(`${file}.pub`)));
      }
    }
  });

  it("takes the first line of a passphrase file, and names a space at its end", async () => {
    const key_file = keyFile(user, "id", "ecdsa", "-m", "PEM", "-N", "open sesame");
    const opened = (text: string) => labels({ key_file, passphrase_file: user.write("phrase", text) });
    for (const end of ["", "\r", "\r\n\r\n", "\n  \n"])
      assert.deepEqual(await opened(`\uFEFFopen sesame${end}`), [key_file]);
    await assert.rejects(opened("open sesame \n"), { code: "ssh-key-encrypted", message: /ends with a space/ });
  });

  it("signs with an Ed25519 key in PKCS #8", () => {
    const { privateKey } = generateKeyPairSync("ed25519");
    const key = privateKeyIn(privateKey.export({ type: "pkcs8", format: "pem" }).toString());
    assert.ok(verify(null, Buffer.from("text"), createPublicKey(privateKey), key!.sign("text")));
  });

  it("names a key that it cannot use, and the way out", async () => {
    const file = keyFile(user, "id");
    const putty = `PuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none\nComment: mine\nPublic-Lines: 1\n${read(`${file}.pub`).split(" ")[1]}\nPrivate-Lines: 1\nAAAA\nPrivate-MAC: 00\n`;
    const cases: [string | Buffer, RegExp][] = [
      [new FidoToken().privateFile, /is a FIDO key.*\n.*ssh-add/],
      [putty, /PuTTY's format.*\n.*puttygen KEY.ppk -O private-openssh/],
      [read(`${file}.pub`), /is a public key or a certificate/],
      [read(file).replaceAll("\n", " "), /lost its line breaks/],
      [read(file).slice(0, 200), /is damaged/],
      [Buffer.from(`\uFEFF${read(file)}`, "utf16le"), /UTF-16/],
      ["", /is not a private key/],
    ];
    for (const [text, message] of cases)
      await assert.rejects(offers({ key_file: user.write("bad", text) }), { message });
  });

  it("names the input of a credential that is missing", async () => {
    for (const setting of ["key_file", "key_secret", "password_secret"]) {
      const names = (error: unknown) => isKubewrightError(error) && error.problem.input === `ssh.${setting}`;
      await assert.rejects(offers({ [setting]: "missing" }), names);
    }
  });

  it("keeps for a refusal why a key in a usual place was not offered", async () => {
    user.write(".ssh/id_ed25519_sk", new FidoToken().privateFile);
    await assert.rejects(offers({}), { message: /id_ed25519_sk is a FIDO key/ });
    keyFile(user, ".ssh/id_ed25519");
    assert.match((await offers({})).hints.join(), /id_ed25519_sk is a FIDO key/);
  });

  it("offers a certificate before its key, from beside it, from the configuration or from a secret", async () => {
    const [authority, key_file] = [keyFile(user, "ca"), keyFile(user, "id")];
    keygen("-s", authority, "-I", "test", "-n", "ada", key_file);
    const certificate_file = `${key_file}-cert.pub`;
    assert.deepEqual(await labels({ key_file }), [certificate_file, key_file]);
    user.secrets.set("key", read(key_file)).set("cert", read(certificate_file));
    assert.deepEqual(await labels({ key_secret: "key", certificate_secret: "cert" }), [
      "the secret cert",
      "the secret key",
    ]);
    user.write(".ssh/config", "CertificateFile ~/id-cert.pub");
    assert.deepEqual(await labels({ key_secret: "key" }), [certificate_file, "the secret key"]);
    assert.match((await offers({ key_file: authority })).hints.join(), /belongs to none of the keys/);
    await assert.rejects(offers({ key_file, certificate_file: `${key_file}.pub` }), /is not an SSH certificate/);
  });

  it("says why a certificate may be refused", () => {
    const file = keyFile(user, "id", "ecdsa");
    keygen("-s", keyFile(user, "ca"), "-I", "test", "-n", "ada,bob", "-V", "-5m:+5m", file);
    const certificate = parseCertificate(publicKeyIn(read(`${file}-cert.pub`))!)!;
    assert.deepEqual(certificate.key, publicKeyIn(read(`${file}.pub`)));
    const { validAfter, validBefore } = certificate;
    assert.equal(certificateFault(certificate, "bob", validAfter), undefined);
    assert.equal(certificateFault(certificate, "eve", validAfter), "is for ada, bob, not for eve");
    assert.match(certificateFault(certificate, "bob", validBefore)!, /^expired at 2\d+-/);
    assert.match(certificateFault(certificate, "bob", validAfter - 1)!, /^is not valid before/);
  });

  it("offers no other key of the agent under IdentitiesOnly", async () => {
    const [named, other] = [keyFile(user, "named"), keyFile(user, "other")];
    await startAgent(user, other);
    user.write(".ssh/config", `IdentityFile ${named}`);
    assert.deepEqual(await labels({}), [named, "the agent's keys"]);
    user.write(".ssh/config", `IdentityFile ${named}\nIdentitiesOnly yes`);
    assert.deepEqual(await labels({}), [named]);
    user.write(".ssh/config", `IdentityFile ${other}.pub\nIdentitiesOnly yes`);
    assert.deepEqual(await labels({}), ["the agent's keys"]);
  });

  it("reads back what it encodes, and answers a key that is cut short with a coded error", () => {
    const values = fc.array(fc.uint8Array().map((bytes) => Buffer.from(bytes)));
    const roundTrip = fc.property(values, (written) => {
      const reader = new WireReader(strings(...written));
      assert.deepEqual([written.map(() => reader.string()), reader.done], [written, true]);
    });
    fc.assert(roundTrip, { seed: 1 });
    const lines = read(keyFile(user, "id")).trim().split("\n");
    const body = lines.slice(1, -1).join("");
    for (let length = 0; length < body.length - 4; length++) {
      const text = [lines[0], body.slice(0, length), lines.at(-1)].join("\n");
      assert.equal(privateKeyIn(text), undefined);
      assert.equal(unusableKey("id", text).code, "ssh-key-invalid");
    }
  });
});
