import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import fc from "fast-check";
import { parseMachines, sshSchema } from "../../plugin/settings/machine.js";
import { newMarkers, payload, Sections } from "../../plugin/ssh/framing.js";
import { lastLines, redact } from "../../plugin/ssh/redact.js";
import { lines, quote, raw, sh, together } from "../../plugin/ssh/shell.js";

describe("shell text", () => {
  it("brings any words to a real shell unchanged", () => {
    const unit = fc.oneof(
      fc.constantFrom(..."'\"\\$`!*?~#&|;<>(){}[] \t\n\r=-", "$(id)", "${x}", "\\${"),
      fc.string({ unit: "grapheme", maxLength: 2 }),
    );
    const property = fc.property(fc.array(fc.string({ unit }), { minLength: 1, size: "medium" }), (words) => {
      const printed = execFileSync("sh", { input: sh`printf '%s\0' ${words}`.text, encoding: "utf8" });
      assert.deepEqual(printed.split("\0").slice(0, -1), words);
    });
    fc.assert(property, { seed: 7, numRuns: 40 });
    assert.throws(() => quote("a\0b"), /NUL/);
  });

  it("nests scripts, keeps backslashes, and leaves out what is absent", () => {
    const script = lines([sh`a ${raw("| b")} ${0}${undefined}${false} ${""} \n \${x:-y}`, false, sh`c`]);
    assert.equal(script.text, "a | b '0' '' \\n ${x:-y}\nc");
  });
});

describe("scripts run together", () => {
  const run = (script) => spawnSync("sh", ["-euc", script.text], { encoding: "utf8", timeout: 5000 });

  it("overlap, so that one can wait for the other", () => {
    const pipe = sh`folder=$(mktemp -d); trap 'rm -r "$folder"' EXIT; mkfifo "$folder/pipe"`;
    const both = together([sh`cat "$folder/pipe"`, false, sh`echo met >"$folder/pipe"`]);
    assert.equal(run(lines([pipe, both, sh`echo after`])).stdout, "met\nafter\n");
  });

  it("fail with the one that fails, once the others have ended", () => {
    const { status, stdout } = run(
      lines([together([sh`(exit 3); echo went on`, sh`sleep 0.05; echo ended`]), sh`echo after`]),
    );
    assert.deepEqual({ status, stdout }, { status: 3, stdout: "ended\n" });
  });
});

describe("the wire format", () => {
  it("finds markers however the stream is cut", () => {
    const property = fc.property(
      fc.array(fc.string({ unit: fc.constantFrom("M", "A", "R", "x") })),
      fc.integer({ min: 1, max: 9 }),
      (sections, size) => {
        const found = [...sections.map(() => ""), ""];
        const splitter = new Sections("MARK", (index, data) => (found[index] += data.toString()));
        const stream = Buffer.from(sections.map((section) => `${section}MARK`).join(""));
        for (let at = 0; at < stream.length; at += size) splitter.push(stream.subarray(at, at + size));
        assert.deepEqual(found, [...sections, ""]);
      },
    );
    fc.assert(property, { seed: 7 });
  });

  it("runs no part of a script that arrives cut short", () => {
    const program = { script: sh`echo ran`, user: "ada", timeoutSeconds: 60, hasInput: false };
    const text = payload(program, newMarkers(), false).replace(/^\d+\n/, "");
    const ran = (length: number) => spawnSync("sh", ["-c", text.slice(0, length)]).stdout.includes("ran");
    assert.ok(ran(text.length));
    for (let length = text.length - 1; length > 0; length -= 9) assert.ok(!ran(length), `ran at ${length}`);
  });
});

describe("redaction", () => {
  const hex = "ab".repeat(32);
  const pem = (end: string) => `-----BEGIN RSA PRIVATE KEY-----\nMIIE\nsecret\n${end}`;

  it("removes each kind of secret", () => {
    const cases = {
      "--token abcdef.0123456789abcdef x": "--token [redacted] x",
      [`${pem("-----END RSA PRIVATE KEY-----")} x`]: "[redacted] x",
      [pem("")]: "[redacted]",
      "client-key-data: c2VjcmV0": "client-key-data: [redacted]",
      [`Using certificate key:\n${hex}`]: "Using certificate key:\n[redacted]",
      [`--certificate-key ${hex}`]: "--certificate-key [redacted]",
      "http://ada:p@ss@proxy:3128/x": "http://ada:[redacted]@proxy:3128/x",
    };
    assert.deepEqual(Object.keys(cases).map(redact), Object.values(cases));
  });

  it("leaves hashes and addresses, which diagnosis needs", () => {
    const text = `--discovery-token-ca-cert-hash sha256:${hex} https://10.0.0.1:6443/a@b`;
    assert.equal(redact(text), text);
    assert.equal(lastLines("a\r\n\nb\nc\n\n", 2), "b\nc");
  });
});

describe("machines", () => {
  const addresses = (value: unknown) => parseMachines(value, { port: 2200 }, "hosts").map(({ address }) => address);

  it("are read from a list, one host, or separated hosts", () => {
    for (const value of [["a", " b "], "a,b", " a ,\tb,", "a b", ["a, b"]])
      assert.deepEqual(addresses(value), ["a", "b"]);
    assert.deepEqual([undefined, "", { address: "a" }].map(addresses), [[], [], ["a"]]);
    assert.deepEqual(addresses("FD00:0::1 [fd00::2] ada@[fd00::3]:22"), ["fd00::1", "fd00::2", "[fd00::3]:22"]);
  });

  it("override the common settings, one credential at a time", () => {
    const entry = { address: "ada@corp@a", port: "2222", key_secret: "k", node_address: "10.0.0.1", agent: "no" };
    assert.deepEqual(parseMachines([entry], { user: "root", key_file: "f", password_file: "p" }, "hosts"), [
      {
        address: "a:2222",
        nodeAddress: "10.0.0.1",
        ssh: { user: "ada@corp", port: 2222, key_secret: "k", password_file: "p", agent: false },
      },
    ]);
  });

  it("are refused when malformed or listed twice, naming the input", () => {
    for (const entry of ["10.0.0.256", "10.0.1", "a:0", "a:b", "-oProxy", "a;b", "a/24", 7, null, { user: "x" }]) {
      assert.throws(() => addresses([entry]), { code: "machine-invalid" }, JSON.stringify(entry));
    }
    assert.throws(
      () => addresses("Node ada@node:2200"),
      ({ problem }) => problem.code === "machine-duplicate" && problem.input === "hosts",
    );
  });

  it("cannot carry credentials inline, and the refusal does not repeat them", () => {
    for (const entry of [{ address: "a", password: "hunter2" }, "ada:hunter2@a"]) {
      assert.throws(
        () => addresses([entry]),
        ({ message }) => !message.includes("hunter2"),
      );
    }
    const complaint = (ssh: object) => sshSchema.safeParse(ssh).error!.issues[0]!.message;
    assert.match(complaint({ bastion: { address: "b", password: "x" } }), /password_secret/);
    assert.match(complaint({ keyfile: "x" }), /did you mean key_file/);
  });
});
