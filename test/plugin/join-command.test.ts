import fc from "fast-check";
import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { parseJoinCommand } from "../../index.js";
import { isKubewrightError } from "../../plugin/errors.js";

const hex = fc.stringMatching(/^[0-9a-f]{64}$/);
const commands = fc.record({
  host: fc.oneof(fc.ipV4(), fc.ipV6(), fc.domain()),
  port: fc.integer({ min: 1, max: 65535 }),
  token: fc.stringMatching(/^[a-z0-9]{6}\.[a-z0-9]{16}$/),
  caCertHashes: fc.array(
    hex.map((digits) => `sha256:${digits}`),
    { minLength: 1, maxLength: 3 },
  ),
  key: hex,
});
type Given = typeof commands extends fc.Arbitrary<infer T> ? T : never;

const at = ({ host, port }: Given) => (host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`);
const hashes = (c: Given) => c.caCertHashes.map((hash) => `--discovery-token-ca-cert-hash ${hash}`).join(" ");
const twoLines = (c: Given) => `kubeadm join ${at(c)} --token ${c.token} \\\n\t${hashes(c)} `;

const SHAPES: Record<string, (c: Given) => string> = {
  "token create": (c) => `kubeadm join ${at(c)} --token ${c.token} ${hashes(c)} `,
  init: (c) => twoLines(c),
  "init for a master": (c) => `  ${twoLines(c)}\\\n\t--control-plane `,
  "init with an endpoint, with a key": (c) =>
    `  ${twoLines(c)}\\\n\t--control-plane --certificate-key ${c.key}\n\nThen you can join any number of worker nodes:\n\n${twoLines(c)}`,
  "one typed with sudo and equals signs": (c) =>
    `$ sudo /usr/bin/kubeadm join --token="${c.token}" --discovery-token-ca-cert-hash=${c.caCertHashes.join(",")} ${at(c)} --v 5`,
};

const noise = fc.subarray([
  "W0101 10:00:00.000000    1234 version.go:109] falling back to the local client version",
  "[bootstrap-token] Using token: decoy0.0123456789abcdef",
  "[certs] apiserver serving cert is signed for IPs [10.96.0.1 192.0.2.9]",
  'Run "kubeadm join --help" to learn more.',
  "",
]);

describe("parseJoinCommand", () => {
  for (const [shape, print] of Object.entries(SHAPES)) {
    it(`reads the shape of ${shape}, among other lines and with either line ending`, () => {
      const property = fc.property(
        commands,
        noise,
        noise,
        fc.constantFrom("\n", "\r\n"),
        (given, before, after, eol) => {
          const { key, caCertHashes, ...rest } = given;
          assert.deepEqual(parseJoinCommand([...before, print(given), ...after].join("\n").replaceAll("\n", eol)), {
            ...rest,
            caCertHashes,
            ...(shape.includes("with a key") ? { certificateKey: key } : {}),
          });
        },
      );
      fc.assert(property, { seed: 8, numRuns: 100 });
    });
  }

  const [sample] = fc.sample(commands, { seed: 8, numRuns: 1 });
  const c = { ...sample, host: "192.0.2.1", port: 6443, caCertHashes: [`sha256:${"ab".repeat(32)}`] };
  const good = twoLines(c);

  it("gives hashes in the lower case in which they are compared", () => {
    assert.deepEqual(parseJoinCommand(good.replace("ab".repeat(32), "AB".repeat(32))).caCertHashes, c.caCertHashes);
  });

  it("refuses a command with which the CA could not be verified", () => {
    const text = `kubeadm join ${at(c)} --token ${c.token} --discovery-token-unsafe-skip-ca-verification`;
    assert.throws(() => parseJoinCommand(text), { code: "cannot-join" });
  });

  for (const [what, text] of Object.entries({
    "no command": "error execution phase preflight",
    "a withheld token": good.replace(c.token, "<value withheld>"),
    "a hash in place of the token": good.replace(c.token, c.key.slice(0, 23)),
    "no port": good.replace(":6443", ""),
    "a port out of range": good.replace(":6443", ":65536"),
    "brackets around no IPv6 address": good.replace("192.0.2.1", "[1:2]"),
    "a short hash": good.trimEnd().slice(0, -1),
    "a short certificate key": `${good} --control-plane --certificate-key abc`,
    "a first line without its second": `${good.split("\n")[0]}\n`,
  })) {
    it(`refuses ${what}, without repeating the token`, () => {
      assert.throws(
        () => parseJoinCommand(text),
        (error) => isKubewrightError(error, "bad-join-command") && !error.message.includes(c.token),
      );
    });
  }
});
